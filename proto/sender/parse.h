/* The text of /proc's files. No I/O. Each parser takes terminated text, and returns false if it is
 * malformed or cut short. */
#ifndef PROTO_SENDER_PARSE_H
#define PROTO_SENDER_PARSE_H

#include <stdbool.h>
#include <stdint.h>

enum { STAT_NAME_BYTES = 64 };

struct stat_line {
    char name[STAT_NAME_BYTES];
    char state;
    int parent_pid, threads, processor;
    int wait_status;       /* of a zombie; 0 for a reader who may not trace it */
    bool is_copy;          /* forked, and yet to exec */
    bool has_waited;       /* for some child, whose figures are now among its own */
    bool ignores_children; /* the kernel then discards their figures */
    int64_t user_ticks, system_ticks, children_user_ticks, children_system_ticks;
    uint64_t start_ticks;
};

bool parse_stat(const char *text, struct stat_line *line);

/* The number on the line that starts with `key`, as in "Pss:    12 kB". */
bool parse_keyed(const char *text, const char *key, int64_t *value);

/* rchar, wchar, read_bytes and write_bytes. */
enum { IO_FIELDS = 4 };
bool parse_io(const char *text, int64_t values[IO_FIELDS]);

/* Bytes received and sent, then packets likewise, summed over the devices of net/dev. */
enum { NETWORK_FIELDS = 4 };
bool parse_network(const char *text, int64_t values[NETWORK_FIELDS]);

/* Reads one number after any spaces, and moves `text` past it. */
bool parse_number(const char **text, int64_t *value);

#endif
