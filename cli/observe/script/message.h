/* `millimon event`, `phase` and `mark`. Their `run` answers with one byte once it has acted. */
#ifndef CLI_OBSERVE_SCRIPT_MESSAGE_H
#define CLI_OBSERVE_SCRIPT_MESSAGE_H

#include <stdbool.h>
#include <unistd.h>

#include "proto/frames/message.h"

/* An abstract socket has no permissions, so each end checks the other. */
static inline bool message_peer_is_own(int fd)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

/* To the observer with that id. Returns why it failed, or NULL. */
const char *message_tell(const uint8_t family[FRAME_ID_BYTES], const struct message *message,
                         uint32_t *answer);

/* The subcommands event, phase and mark. Returns the exit status. */
int message_command(int argc, char **argv);

#endif
