/* What `millimon event`, `phase` and `mark` say to their `run`: one packet on an abstract socket,
 * answered by one byte once it has been acted on. */
#ifndef CLI_OBSERVE_SCRIPT_MESSAGE_H
#define CLI_OBSERVE_SCRIPT_MESSAGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "proto/frames/id.h"

/* The packet ends where the name does. */
struct message {
    uint64_t type; /* FRAME_EVENT, FRAME_PHASE or FRAME_MARK */
    uint64_t number;
    char name[FRAME_MAX_TEXT_BYTES];
};

/* Returns the address's length. */
static inline socklen_t message_address(const uint8_t family[FRAME_ID_BYTES],
                                        struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length = 1 + sprintf(address->sun_path + 1, "millimon-run-%s", id_format(family).text);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + (size_t)length);
}

/* An abstract socket has no permissions, so each end checks the other. */
static inline bool message_peer_is_own(int fd)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

/* The subcommands event, phase and mark. Returns the exit status. */
int message_command(int argc, char **argv);

#endif
