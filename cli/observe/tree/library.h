/* Learns how much of a process's memory is libmillimon's, from the header that it shares. */
#ifndef CLI_OBSERVE_TREE_LIBRARY_H
#define CLI_OBSERVE_TREE_LIBRARY_H

#include <sys/types.h>

#include "proto/sender/sample.h"
#include "proto/shared/footprint.h"

/* It starts zeroed. */
struct library {
    struct footprint footprint; /* 0 without a library, but for the peak: marks outlast an exec */
    int fd;                     /* the process's own number for the header's memfd, or 0 */
    int64_t searched_vmem_kb, next_search_ns;
};

/* Takes the library out of the vmem and rss that were just read, and adds its size. `folder` is the
 * process's in /proc, and `tid` a thread that lives. */
void library_leave_out(struct library *library, int folder, pid_t tid, int threads,
                       struct sample *levels);

/* Likewise for the pss in the text of smaps_rollup. */
int64_t library_leave_out_of_pss(const struct library *library, const char *rollup, int64_t pss_kb);

#endif
