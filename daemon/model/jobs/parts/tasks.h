/* A process's threads as an observer sees them. A thread's place in the list, plus one, is its
 * number in the call tree. */
#ifndef MODEL_JOBS_PARTS_TASKS_H
#define MODEL_JOBS_PARTS_TASKS_H

#include "daemon/model/part.h"

enum { TASK_ENDED = 'X' };

struct kernel_task {
    uint32_t tid;
    uint8_t state;               /* as in struct frame_task; 0: it is known only from its stacks */
    char *name;                  /* may be NULL */
    int64_t cpu_ns, cpu_wait_ns; /* or UNMEASURED */
    int64_t first_ms, last_ms;   /* when it was sampled, running or asleep; 0: never */
    uint64_t samples;            /* the call tree may forget whose they were */
    bool has_weights;            /* so its place must never go to another */
    bool changed;                /* since the last save */
};

struct tasks {
    struct kernel_task *list;
    size_t count;
};

/* NULL if there is none. */
struct kernel_task *tasks_find(const struct tasks *tasks, uint32_t tid);

/* In the place of one that has ended, once there are many, and else in a new one if `may_grow`.
 * NULL if there is no room. */
struct kernel_task *tasks_add(struct tasks *tasks, uint32_t tid, bool may_grow);

/* "running", "sleeping", "disk", "stopped" or "ended"; NULL if it is not known. */
const char *task_state_name(const struct kernel_task *task);

extern const struct part tasks_part;

#endif
