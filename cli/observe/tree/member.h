/* One process of the tree. Its descriptors stay with it whoever gets its pid next. */
#ifndef CLI_OBSERVE_TREE_MEMBER_H
#define CLI_OBSERVE_TREE_MEMBER_H

#include <unistd.h>
#include <uthash.h>

#include "cli/observe/tree/library.h"
#include "cli/observe/tree/procfs.h"
#include "cli/observe/tree/totals.h"
#include "proto/sender/parse.h"
#include "proto/sender/sample.h"

enum { FILE_FOLDER, FILE_STAT, FILE_STATM, FILE_IO, FILE_CHILDREN, FILE_PIDFD, PROCESS_FILES };

/* What a reading of a process's levels says about its rss. */
struct memory {
    int64_t rss_kb;
    int64_t mark_kb;               /* the kernel's high-water mark, which an exec clears */
    int64_t peak_kb;               /* the highest of those */
    int64_t faults, marked_faults; /* all its page faults; those that a mark accounts for */
    int64_t stack;                 /* where that starts, which tells one exec from the next */
};

static inline int64_t memory_page_kb(void)
{
    return getpagesize() / 1024;
}

struct thread_reading {
    pid_t tid;
    char name[STAT_NAME_BYTES];
    char state;           /* as in struct frame_task */
    int64_t cpu_ns;       /* or UNMEASURED */
    struct totals totals; /* those that only threads have */
    bool is_new;          /* since it was last sent */
    UT_hash_handle hh;
};

/* For stall.c: what a process stood at when it last moved. */
struct progress {
    int64_t since_ns, mark, others_ns;
    bool is_launcher;
};

struct member {
    /* Each switch record looks these up, so they lie together. */
    UT_hash_handle hh; /* the tree's */
    pid_t pid;
    /* When it got the CPU, or 0; how long it has run since the last glance. */
    int64_t on_cpu_ns, unseen_ns;

    int files[PROCESS_FILES];
    clockid_t clock;
    int64_t start_ns;
    struct stat_line stat;
    /* Once the main thread has left, only the files of another describe memory and descriptors. */
    pid_t living_tid;
    struct account account;
    struct thread_reading *threads;
    int64_t read_cpu_ns;     /* its clock when `account` was read */
    int64_t sampled_cpu_ns;  /* and when `levels` were */
    int64_t threads_cpu_ns;  /* and `threads` */
    uint64_t thread_metrics; /* the bits of what those gave */
    pid_t helper_tid;        /* libmillimon's own thread among them, or 0 */
    struct sample levels;    /* but for threads, pss and swap */
    int io_error, pss_error;
    bool io_mixed; /* its own I/O cannot be told from its children's */

    bool owns_memory;    /* it is known not to run in its parent's address space, as after vfork */
    bool may_lend;       /* a child may have run in its own since `levels` were read */
    bool may_have_grown; /* since the last sample */
    bool is_leaving;     /* it has given up its memory, but has yet to end */
    struct memory memory, sampled_memory, pss_memory; /* now, at the last sample, at `pss_ns` */
    int64_t pss_kb, swap_kb;
    int64_t pss_ns; /* when; 0: there is no reading that still holds */

    struct library library;
    struct progress progress;
    int64_t searched_faults; /* its page faults when it was last searched for a GPU */
    int64_t code_mark;       /* when its maps were last read; else 0 */
    bool is_messenger; /* it is `millimon event`, `phase` or `mark`, and so no part of the job */
    bool is_hidden;    /* /proc has closed to this user since the files were opened */
    bool gone;
    bool reaped;     /* by this program */
    int wait_status; /* -1: not known */
    int64_t end_ns;  /* 0 while it runs */
    int64_t left_ns; /* when it seemed to end, since the last scan; else 0 */

    /* The tree's. */
    struct member *parent; /* NULL: not in the tree */
    pid_t first_parent_pid;
    uint64_t first_parent_ticks;
    int64_t full_read_ns, listed_ns; /* when it was last read; when its children were */
    int64_t glance_cpu_ns;           /* its clock at the last glance that read it */
    int64_t glance_ns;
    int64_t busy_until_ns; /* it has lately used much CPU, so every glance reads it */

    /* What has been sent of it. */
    bool announced, exit_sent;
    bool renamed; /* or it has made an exec */
    int64_t binned_ms, binned_cpu_ns, sent_peak_kb;
};

/* Returns 0 or a negative errno. */
int member_open(pid_t pid, struct member **process);
void member_close(struct member *process);

/* For one that is gone: whether another process has its pid by now. */
bool member_has_successor(const struct member *process);

/* Reads its state and account, or finds it gone. */
void member_read(struct member *process, int64_t now_ns);
/* Looks, but notes nothing. */
bool member_has_ended(const struct member *process);
/* Its own, as last read. */
int64_t member_faults(const struct member *process);

/* Memory that it shares whole with its parent counts as the parent's alone. */
void member_read_levels(struct member *process);
/* Takes a high-water mark that was read after its faults. */
void member_note_mark(struct member *process, int64_t mark_kb);
bool member_has_memory(const struct member *process);
/* Reads pss and swap, at a cost that grows with rss. */
void member_read_pss(struct member *process, int64_t now_ns);

/* Whether it has run since they were read. */
bool member_threads_are_stale(const struct member *process);

/* Not 0, and mostly another number once it has mapped or unmapped code. */
int64_t member_code_mark(const struct member *process);

/* Appends the children of all its threads. */
void member_children(const struct member *process, struct pids *children);

/* Its own figures, as last read. */
struct sample member_sample(const struct member *process, int64_t now_ns);

#endif
