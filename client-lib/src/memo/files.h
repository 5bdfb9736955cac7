/* MemoiProf's files: PATH, PATH.index and PATH.partN. Writing them takes no lock, needs neither a
 * FILE nor the heap, and raises no signal. */
#ifndef CLIENT_MEMO_FILES_H
#define CLIENT_MEMO_FILES_H

#include <limits.h>

#include "client-lib/include/millimon.h"
#include "client-lib/src/host/descriptor.h"
#include "client-lib/src/memo/counts.h"

struct memo_files {
    char uuid[37];
    char process_suffix[16];
    uint64_t parts;
    int error; /* the first failure */
    struct memo_output {
        struct descriptor file;
        int error;           /* the first in this file; what follows it is discarded */
        uint64_t room_bytes; /* before the limit on a file's size */
        size_t used;
        char path[PATH_MAX];
        char buffer[32768];
    } output;
    char path[PATH_MAX]; /* absolute; empty: no files */
    uint32_t call_site_count;
    char call_sites[65536]; /* one after another, each with its terminator */
};

/* `files` starts zeroed. Returns 0, or a negative errno as millimon_memo_create does. */
int memo_files_load(struct memo_files *files, const millimon_memo_options *options);

/* Starts a new set. A `child` other than 0 is a pid, and its files are PATH.PID and so on. */
void memo_files_begin(struct memo_files *files, pid_t child);

/* Writes the next part or else the report, if there is a path. A failure goes in `files->error`. */
void memo_files_write(struct memo_files *files, const struct memo_counts *counts, bool is_part);

#endif
