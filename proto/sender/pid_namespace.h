/* A pid means something only in its namespace, and /proc may show another one's. */
#ifndef PROTO_SENDER_PID_NAMESPACE_H
#define PROTO_SENDER_PID_NAMESPACE_H

#include <stdbool.h>
#include <stdint.h>

/* What to tell a user when pid_namespace_has_proc is false. */
#define PID_NAMESPACE_NO_PROC                                                                      \
    "/proc is missing or shows another pid namespace; mount one here, as unshare --mount-proc "    \
    "does"

/* This process's, or 0 if it is not known. */
uint32_t pid_namespace_own(void);

/* Whether /proc/PID is the process that this one knows by that pid. */
bool pid_namespace_has_proc(void);

#endif
