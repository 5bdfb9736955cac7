/* What a thread waits for, and where. The kernel tells that without waking it, but only to whoever
 * may trace it. */
#ifndef CLI_OBSERVE_TREE_WAITS_H
#define CLI_OBSERVE_TREE_WAITS_H

#include "cli/observe/tree/member.h"
#include "proto/frames/diagnosis.h"
#include "proto/shared/mailbox.h"

struct wait {
    enum thread_state state;
    uint64_t ip, sp, fp; /* 0: not known */
    bool is_nap;         /* it only sleeps, and waits for nothing else */
    uint64_t turn;       /* tells one MPI call from the next */
};

/* NULL unless it is a rank that shows its calls. `mailbox` may be NULL. */
const struct mpi_call *wait_find_call(const struct mailbox *mailbox, const struct member *process);

/* `call` is its process's, or NULL. Returns 0, -ESRCH if it has gone, or the kernel's refusal. */
int wait_read(const struct member *process, pid_t tid, const struct mpi_call *call,
              struct wait *wait);

/* For such an errno: what stands in the way, in words. */
const char *wait_explain(int refusal);

#endif
