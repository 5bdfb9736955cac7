/* Who this process is: the frame that opens each connection, and the family that forks share. */
#ifndef CLIENT_TRANSPORT_HELLO_H
#define CLIENT_TRANSPORT_HELLO_H

#include "client-lib/src/host/names.h"

struct hello {
    struct frame_hello fixed;
    char text[3 * (FRAME_MAX_TEXT_BYTES + 1)];
};

void hello_build(struct hello *hello, const struct name *job);

/* Settles the family, so that the child inherits it. It takes no lock. */
void hello_before_fork(void);

/* The child keeps the family, and will draw an id of its own. */
void hello_after_fork(void);

#endif
