/* What /proc says about this process. Call these inside a guard. */
#ifndef CLIENT_HOST_PROC_H
#define CLIENT_HOST_PROC_H

#include "client-lib/src/host/common.h"
#include "proto/sender/sources.h"
#include "proto/shared/footprint.h"

/* Each returns 0, or a negative errno and leaves its results alone. */
int proc_read_statm(int64_t *vmem_kb, int64_t *rss_kb);
int proc_read_rollup(int64_t *pss_kb, int64_t *swap_kb, int64_t *pss_shmem_kb);

/* 0 if that is not known. */
int64_t proc_count_threads(void);

/* A `pid` of 0 is this process. */
int proc_read_stat(int pid, struct stat_line *stat);

/* These set the declared metrics that their file has, and return their bits. */
uint64_t proc_read_io(int64_t values[USAGE_FIELDS]);
uint64_t proc_read_status(int64_t values[USAGE_FIELDS]);

/* Gives a thread's name, padded with NULs. */
int proc_read_thread_name(unsigned tid, char name[16]);

/* Whether the kernel itself keeps time by the counter that clock_tick reads. */
bool proc_ticks_trusted(void);

/* Whether all of the program's own threads have ended. */
bool proc_only_helpers_remain(void);

void proc_after_fork(void);

#endif
