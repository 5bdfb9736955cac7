/* How high a tree's rss was between its samples. No I/O.
 *
 * The kernel keeps a high-water mark for each process, but not when it was reached, so their sum
 * may be too high. But memory is taken only by page faults. A process without any held at least its
 * present rss since the last sample, and faults that no mark accounts for bound what was missed. */
#ifndef CLI_OBSERVE_TREE_PEAKS_H
#define CLI_OBSERVE_TREE_PEAKS_H

#include "cli/observe/tree/member.h"

struct peaks {
    int64_t sampled_kb, certain_kb, possible_kb; /* the true peak lies between the last two */
    int64_t unmarked_kb;                         /* the most that was missed between two samples */
    int64_t last_kb;                             /* at the last sample */
    int64_t faults;                              /* that are accounted for */
    struct peaks_interval {
        int64_t steady_kb;  /* the processes that cannot have grown */
        int64_t highest_kb; /* of the marks that rose */
        int64_t rise_kb;    /* the most that the others can have grown by */
    } interval;
};

/* For each process that lives at a sample, and any that leaves its last mark. */
void peaks_add_process(struct peaks *peaks, struct member *process);

/* Ends an interval with the tree's rss, and its page faults so far. */
void peaks_add_sample(struct peaks *peaks, int64_t rss_kb, int64_t faults);

/* Which peaks may be too low by over 10% and 8 MB, in words; NULL if none. */
const char *peaks_doubt(const struct peaks *peaks);

#endif
