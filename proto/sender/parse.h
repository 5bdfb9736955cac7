/* The text of /proc's files. No I/O. Each parser takes terminated text, and returns false if it is
 * malformed or cut short. */
#ifndef PROTO_SENDER_PARSE_H
#define PROTO_SENDER_PARSE_H

#include <stdbool.h>
#include <stdint.h>

/* Room for a whole file. Masks of CPUs and lists of groups make `status` long. */
enum { PARSE_STAT_BYTES = 1280, PARSE_STATUS_BYTES = 16384, STAT_NAME_BYTES = 64 };

/* As proc(5) numbers them. */
enum {
    STAT_PARENT = 4,
    STAT_FLAGS = 9,
    STAT_CHILDREN_FAULTS = 11,
    STAT_USER = 14,
    STAT_SYSTEM,
    STAT_CHILDREN_USER,
    STAT_CHILDREN_SYSTEM,
    STAT_THREADS = 20,
    STAT_START = 22,
    STAT_STACK = 28,
    STAT_IGNORED = 33,
    STAT_CAUGHT,
    STAT_PROCESSOR = 39,
    STAT_EXIT = 52,
};

struct stat_line {
    char name[STAT_NAME_BYTES];
    char state;
    int parent_pid, threads, processor;
    int wait_status;       /* of a zombie; 0 for a reader who may not trace it */
    bool is_copy;          /* forked, and yet to exec */
    bool is_exiting;       /* its main thread is */
    bool has_waited;       /* for some child, whose figures are now among its own */
    bool ignores_children; /* the kernel then discards their figures */
    uint64_t start_ticks;
    int64_t fields[STAT_EXIT + 1];
};

bool parse_stat(const char *text, struct stat_line *line);

/* The number on the line that starts with `key`, as in "Pss:    12 kB". */
bool parse_keyed(const char *text, const char *key, int64_t *value);

/* The pid that a process has in its own namespace, from `status`. False if that is /proc's. */
bool parse_inner_pid(const char *text, int64_t *pid);

/* Strict enough to tell statm from another file. A process without memory gives false. */
bool parse_statm(const char *text, int64_t *vmem_kb, int64_t *rss_kb);
bool parse_rollup(const char *text, int64_t *pss_kb, int64_t *swap_kb);

/* Bytes received and sent, then packets likewise, summed over the devices of net/dev. */
enum { NETWORK_FIELDS = 4 };
bool parse_network(const char *text, int64_t values[NETWORK_FIELDS]);

/* Reads one number after any spaces, and moves `text` past it. */
bool parse_number(const char **text, int64_t *value);

#endif
