/* What /proc says about this process. Call these inside a guard. */
#ifndef CLIENT_HOST_PROC_H
#define CLIENT_HOST_PROC_H

#include "client-lib/src/host/common.h"

/* The name of the library's own thread. */
#define PROC_HELPER_NAME "millimon-helper"

struct proc_stat {
    char state; /* of the main thread */
    int64_t threads;
    uint64_t start_ticks;
};

struct proc_io {
    int64_t rchar_bytes, wchar_bytes, read_bytes, write_bytes;
};

/* Each returns 0, or a negative errno and leaves its results alone. */
int proc_read_statm(int64_t *vmem_kb, int64_t *rss_kb);
int proc_read_rollup(int64_t *pss_kb, int64_t *swap_kb);
int proc_read_io(struct proc_io *io);

/* A `pid` of 0 is this process. */
int proc_read_stat(int pid, struct proc_stat *stat);

/* Gives a thread's name, padded with NULs. */
int proc_read_thread_name(unsigned tid, char name[16]);

/* Whether all of the program's own threads have ended. */
bool proc_only_helpers_remain(void);

void proc_after_fork(void);

#endif
