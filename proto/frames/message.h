/* What a process of the job says to its `run`: one packet on an abstract socket. */
#ifndef PROTO_FRAMES_MESSAGE_H
#define PROTO_FRAMES_MESSAGE_H

#include <stddef.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "proto/frames/id.h"

/* Its number is the most kB that a library has held. It gets no answer. */
enum { MESSAGE_LIBRARY_PEAK = 45 };
/* The answer is a uint32_t: how many threads have been captured. */
enum { MESSAGE_STACKS = 46 };

/* The packet ends where the name does. */
struct message {
    uint64_t type; /* FRAME_EVENT, FRAME_PHASE, FRAME_MARK or one of those */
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

#endif
