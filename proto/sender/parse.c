#include "proto/sender/parse.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "common/numbers.h"

enum { FLAG_EXITING = 0x4, FLAG_FORKED_NO_EXEC = 0x40 };

/* Not strtoull, which costs more and may change errno. Unsigned values past 2^63 wrap. */
bool parse_number(const char **text, int64_t *value)
{
    const char *start = *text;
    while (*start == ' ' || *start == '\t') /* strspn would cost an event 200 instructions */
        start++;
    bool negative = *start == '-';
    const char *next = start += negative;
    uint64_t number = 0;
    for (; *next >= '0' && *next <= '9'; next++)
        number = number * 10 + (uint64_t)(*next - '0');
    if (next == start)
        return false;
    *value = (int64_t)(negative ? -number : number);
    *text = next;
    return true;
}

bool parse_stat(const char *text, struct stat_line *line)
{
    /* The name may hold anything, but nothing after it holds a parenthesis. */
    const char *open = strchr(text, '('), *close = strrchr(text, ')');
    if (!open || !close || close < open || close[1] != ' ' || !close[2])
        return false;
    int64_t fields[STAT_EXIT + 1] = {0};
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
        .is_exiting = (uint64_t)fields[STAT_FLAGS] & FLAG_EXITING,
        .has_waited = fields[STAT_CHILDREN_FAULTS] != 0,
        .ignores_children = (uint64_t)fields[STAT_IGNORED] >> (SIGCHLD - 1) & 1U,
        .start_ticks = (uint64_t)fields[STAT_START],
    };
    memcpy(line->fields, fields, sizeof fields);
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

bool parse_inner_pid(const char *text, int64_t *pid)
{
    static const char key[] = "\nNSpid:";
    const char *next = strstr(text, key);
    if (!next)
        return false;
    int levels = 0;
    for (next += strlen(key); parse_number(&next, pid);)
        levels++;
    return levels > 1 && *next == '\n';
}

bool parse_statm(const char *text, int64_t *vmem_kb, int64_t *rss_kb)
{
    enum { SIZE, RESIDENT, SHARED, TEXT, ALWAYS_ZERO, DATA, ALSO_ZERO, FIELDS };
    int64_t pages[FIELDS];
    for (int i = 0; i < FIELDS; i++)
        if (!parse_number(&text, &pages[i]))
            return false;
    if (strcmp(text, "\n") != 0 || pages[ALWAYS_ZERO] || pages[ALSO_ZERO] || !pages[SIZE] ||
        (uint64_t)(pages[SIZE] | pages[RESIDENT]) >> 48U)
        return false;
    int64_t page_kb = getpagesize() / 1024;
    *vmem_kb = pages[SIZE] * page_kb;
    *rss_kb = pages[RESIDENT] * page_kb;
    return true;
}

bool parse_rollup(const char *text, int64_t *pss_kb, int64_t *swap_kb)
{
    int64_t pss;
    if (!parse_keyed(text, "Pss:", &pss) || !parse_keyed(text, "Swap:", swap_kb))
        return false;
    *pss_kb = pss;
    return true;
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
            values[i] = wrapping_add(values[i], row[columns[i]]);
    }
    return *text != '\0';
}
