#include "proto/sender/parse.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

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
    STAT_IGNORED = 33,
    STAT_PROCESSOR = 39,
    STAT_EXIT = 52,
};

enum { FLAG_FORKED_NO_EXEC = 0x40 };

bool parse_number(const char **text, int64_t *value)
{
    const char *start = *text + strspn(*text, " \t");
    if (*start != '-' && (*start < '0' || *start > '9'))
        return false;
    char *end;
    *value = (int64_t)strtoull(start, &end, 10);
    *text = end;
    return end != start;
}

bool parse_stat(const char *text, struct stat_line *line)
{
    /* The name may hold anything, but nothing after it holds a parenthesis. */
    const char *open = strchr(text, '('), *close = strrchr(text, ')');
    if (!open || !close || close < open || close[1] != ' ' || !close[2])
        return false;
    int64_t fields[STAT_EXIT + 1];
    const char *next = close + 3;
    for (int i = STAT_PARENT; i <= STAT_EXIT; i++)
        if (!parse_number(&next, &fields[i]))
            return false;
    *line = (struct stat_line){
        .state = close[2],
        .parent_pid = (int)fields[STAT_PARENT],
        .threads = (int)fields[STAT_THREADS],
        .processor = (int)fields[STAT_PROCESSOR],
        .wait_status = (int)fields[STAT_EXIT],
        .is_copy = (uint64_t)fields[STAT_FLAGS] & FLAG_FORKED_NO_EXEC,
        .has_waited = fields[STAT_CHILDREN_FAULTS] != 0,
        .ignores_children = (uint64_t)fields[STAT_IGNORED] >> (SIGCHLD - 1) & 1U,
        .user_ticks = fields[STAT_USER],
        .system_ticks = fields[STAT_SYSTEM],
        .children_user_ticks = fields[STAT_CHILDREN_USER],
        .children_system_ticks = fields[STAT_CHILDREN_SYSTEM],
        .start_ticks = (uint64_t)fields[STAT_START],
    };
    size_t length = (size_t)(close - open - 1);
    memcpy(line->name, open + 1, length < STAT_NAME_BYTES ? length : STAT_NAME_BYTES - 1);
    return true;
}

static const char *next_line(const char *text)
{
    const char *end = strchr(text, '\n');
    return end ? end + 1 : NULL;
}

bool parse_keyed(const char *text, const char *key, int64_t *value)
{
    size_t length = strlen(key);
    for (const char *line = text; line; line = next_line(line)) {
        if (strncmp(line, key, length) == 0) {
            line += length;
            return parse_number(&line, value) && *value >= 0;
        }
    }
    return false;
}

bool parse_io(const char *text, int64_t values[IO_FIELDS])
{
    return parse_keyed(text, "rchar:", &values[0]) && parse_keyed(text, "wchar:", &values[1]) &&
           parse_keyed(text, "read_bytes:", &values[2]) &&
           parse_keyed(text, "write_bytes:", &values[3]);
}

bool parse_network(const char *text, int64_t values[NETWORK_FIELDS])
{
    enum { COLUMNS = 10 };
    static const int columns[NETWORK_FIELDS] = {0, 8, 1, 9};
    memset(values, 0, NETWORK_FIELDS * sizeof *values);
    for (const char *next = text; (next = strchr(next, ':'));) {
        next++;
        int64_t row[COLUMNS];
        for (int i = 0; i < COLUMNS; i++)
            if (!parse_number(&next, &row[i]))
                return false;
        for (int i = 0; i < NETWORK_FIELDS; i++)
            values[i] += row[columns[i]];
    }
    return *text != '\0';
}
