#include "cli/profile/show.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/terminal/format.h"
#include "cli/terminal/text.h"
#include "common/alloc.h"
#include "common/demangle.h"

enum { NAME_COLUMNS = 100, MOST_CALLERS = 3 };

struct row {
    uint64_t count;
    size_t arrival; /* breaks ties, in the order of the text */
    const struct profile_function *function;
    const struct profile_record *record;
    const struct profile_target *target;
};

/* Keeps the `limit` highest rows, in room for twice as many. */
struct table {
    struct row *rows;
    size_t limit, kept, offered;
    uint64_t floor; /* a row needs more than this to get in */
    double sum;
};

enum { FUNCTIONS, LINES, TARGETS, TABLE_COUNT };

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    if (a->count != b->count)
        return a->count > b->count ? -1 : 1;
    return a->arrival < b->arrival ? -1 : 1;
}

static void trim(struct table *table)
{
    qsort(table->rows, table->kept, sizeof *table->rows, compare_rows);
    if (table->kept > table->limit) {
        table->kept = table->limit;
        table->floor = table->rows[table->limit - 1].count;
    }
}

static void offer(struct table *table, struct row row)
{
    row.arrival = table->offered++;
    table->sum += (double)row.count;
    if (row.count <= table->floor)
        return;
    table->rows[table->kept++] = row;
    if (table->kept == 2 * table->limit)
        trim(table);
}

static void offer_body(struct table *tables, const struct profile_function *function)
{
    for (const struct profile_record *record = function->records; record; record = record->next) {
        struct row row = {.count = record->count, .function = function, .record = record};
        offer(&tables[LINES], row);
        for (row.target = record->targets; row.target; row.target = row.target->next) {
            row.count = row.target->count;
            offer(&tables[TARGETS], row);
        }
    }
}

static int widen(int width, uint64_t count)
{
    int needed = (int)strlen(format_exact(count).text);
    return needed > width ? needed : width;
}

static struct text readable(const char *function)
{
    char *label = demangle(function);
    char *brief = label ? demangle_shorten(label) : NULL;
    struct text safe = text_safe(brief ? brief : label ? label : function, NAME_COLUMNS);
    free(brief);
    free(label);
    return safe;
}

static void print_location(const char *function, struct profile_location location)
{
    printf("%s+%" PRIu32, readable(function).text, location.offset);
    if (location.discriminator)
        printf(".%" PRIu32, location.discriminator);
}

static void print_line(const struct row *row)
{
    const struct profile_function *function = row->function;
    print_location(function->name, row->record->location);
    for (int shown = 0; function->caller; function = function->caller, shown++) {
        /* Of a long chain, the nearest callers and the outermost say most. */
        if (shown >= MOST_CALLERS - 1 && function->caller->caller) {
            fputs(shown == MOST_CALLERS - 1 ? " in ..." : "", stdout);
            continue;
        }
        fputs(shown ? " in " : " inlined in ", stdout);
        print_location(function->caller->name, function->location);
    }
}

static void print_table(const struct table *table, int kind)
{
    static const struct {
        const char *title, *count, *subject;
    } headings[] = {
        [FUNCTIONS] = {"functions", "SAMPLES", "FUNCTION"},
        [LINES] = {"lines", "SAMPLES", "FUNCTION+LINES BELOW ITS DECLARATION"},
        [TARGETS] = {"call targets", "CALLS", "TARGET"},
    };
    int width = widen((int)strlen("SAMPLES"), table->rows[0].count);
    int head_width = (int)strlen("ENTRIES");
    for (size_t i = 0; kind == FUNCTIONS && i < table->kept; i++)
        head_width = widen(head_width, table->rows[i].function->head);

    printf("\nHottest %s (%zu of %s)\n  %*s  %6s  ", headings[kind].title, table->kept,
           format_exact(table->offered).text, width, headings[kind].count, "SHARE");
    if (kind == FUNCTIONS)
        printf("%*s  ", head_width, "ENTRIES");
    puts(headings[kind].subject);
    for (const struct row *row = table->rows; row < table->rows + table->kept; row++) {
        printf("  %*s  %5.1f%%  ", width, format_exact(row->count).text,
               100 * (double)row->count / table->sum);
        if (row->target)
            printf("%s from ", readable(row->target->name).text);
        if (row->record)
            print_line(row);
        else
            printf("%*s  %s", head_width, format_exact(row->function->head).text,
                   readable(row->function->name).text);
        putchar('\n');
    }
}

void show_profile(struct profile *profile, size_t limit)
{
    struct table tables[TABLE_COUNT];
    for (int kind = 0; kind < TABLE_COUNT; kind++)
        tables[kind] = (struct table){alloc_zeroed(2 * limit, sizeof(struct row)), .limit = limit};
    profile_sort(profile);
    for (const struct profile_function *outer = profile->functions; outer; outer = outer->next) {
        offer(&tables[FUNCTIONS], (struct row){.count = outer->total, .function = outer});
        for (const struct profile_function *part = outer; part; part = profile_walk(part))
            offer_body(tables, part);
    }
    size_t functions = tables[FUNCTIONS].offered;
    printf("%s samples in %s %s%s\n", format_count(tables[FUNCTIONS].sum).text,
           format_exact(functions).text, profile->has_contexts ? "context" : "function",
           functions == 1 ? "" : "s");
    if (profile->has_checksums)
        puts("This profile has checksums, so the numbers after + are probes, not lines.");
    for (int kind = 0; kind < TABLE_COUNT; kind++) {
        trim(&tables[kind]);
        if (tables[kind].kept)
            print_table(&tables[kind], kind);
        free(tables[kind].rows);
    }
}
