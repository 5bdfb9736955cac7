/* Writing LLVM's text, in its order. The stream is not locked, and printf is avoided: with it a
 * merge takes a fifth longer. */
#include "proto/llvm/profile.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "common/alloc.h"
#include "common/numbers.h"

static int compare_functions(const void *left, const void *right)
{
    const struct profile_function *a = *(void *const *)left, *b = *(void *const *)right;
    if (a->total != b->total)
        return COMPARE(b->total, a->total);
    if (a->name[0] == '[' && b->name[0] == '[')
        return profile_compare_contexts(a->name, b->name);
    return strcmp(a->name, b->name);
}

static int compare_inlined(const struct profile_function *a, const struct profile_function *b)
{
    int order = COMPARE(profile_location_rank(a->location), profile_location_rank(b->location));
    return order ? order : strcmp(a->name, b->name);
}

static int compare_records(const struct profile_record *a, const struct profile_record *b)
{
    return COMPARE(profile_location_rank(a->location), profile_location_rank(b->location));
}

static int compare_targets(const struct profile_target *a, const struct profile_target *b)
{
    return a->count != b->count ? COMPARE(b->count, a->count) : strcmp(a->name, b->name);
}

void profile_sort(struct profile *profile)
{
    /* Functions are many and far apart in memory, so they are sorted as an array. */
    void **functions = alloc_grow(NULL, 0, sizeof *functions);
    size_t count = 0;
    for (struct profile_function *outer = profile->functions; outer; outer = outer->next) {
        functions = alloc_grow(functions, count, sizeof *functions);
        functions[count++] = outer;
        for (struct profile_function *part = outer; part; part = profile_walk(part)) {
            LL_SORT(part->inlined, compare_inlined);
            LL_SORT(part->records, compare_records);
            for (struct profile_record *record = part->records; record; record = record->next)
                LL_SORT(record->targets, compare_targets);
        }
    }
    qsort(functions, count, sizeof *functions, compare_functions);
    profile->functions = NULL;
    while (count > 0) {
        struct profile_function *function = functions[--count];
        LL_PREPEND(profile->functions, function);
    }
    free(functions);
}

static void put_number(FILE *out, uint64_t number)
{
    char digits[20];
    size_t count = 0;
    do
        digits[count++] = (char)('0' + number % 10);
    while (number /= 10);
    while (count)
        putc_unlocked(digits[--count], out);
}

static void put_field(FILE *out, char separator, uint64_t number)
{
    putc_unlocked(separator, out);
    put_number(out, number);
}

static void put_indent(FILE *out, size_t depth)
{
    while (depth--)
        putc_unlocked(' ', out);
}

static void put_location(FILE *out, size_t depth, struct profile_location location)
{
    put_indent(out, depth);
    put_number(out, location.offset);
    /* LLVM reads a large offset only where a discriminator follows, even one of 0. */
    if (location.discriminator || location.offset > PROFILE_MAX_OFFSET)
        put_field(out, '.', location.discriminator);
    putc_unlocked(':', out);
}

static void put_record(FILE *out, size_t depth, const struct profile_record *record)
{
    put_location(out, depth, record->location);
    put_field(out, ' ', record->count);
    for (const struct profile_target *target = record->targets; target; target = target->next) {
        putc_unlocked(' ', out);
        fputs_unlocked(target->name, out);
        put_field(out, ':', target->count);
    }
    putc_unlocked('\n', out);
}

static void open_function(FILE *out, size_t depth, const struct profile_function *function)
{
    if (function->caller) {
        put_location(out, depth, function->location);
        putc_unlocked(' ', out);
    }
    fputs_unlocked(function->name, out);
    put_field(out, ':', function->total);
    if (!function->caller)
        put_field(out, ':', function->head);
    putc_unlocked('\n', out);
    for (const struct profile_record *record = function->records; record; record = record->next)
        put_record(out, depth + 1, record);
}

static void put_metadata(FILE *out, size_t depth, const char *key, uint64_t value)
{
    put_indent(out, depth);
    fputs_unlocked(key, out);
    put_field(out, ' ', value);
    putc_unlocked('\n', out);
}

/* Metadata follows a function's inlined callees, so it is written on the way back up. */
static void put_function(FILE *out, const struct profile_function *function, bool checksums)
{
    for (size_t depth = 0;; function = function->next) {
        open_function(out, depth, function);
        while (function->inlined) {
            function = function->inlined;
            open_function(out, ++depth, function);
        }
        for (;; function = function->caller, depth--) {
            if (checksums)
                put_metadata(out, depth + 1, "!CFGChecksum:", function->checksum);
            if (function->attributes)
                put_metadata(out, depth + 1, "!Attributes:", function->attributes);
            if (!function->caller)
                return;
            if (function->next)
                break;
        }
    }
}

int profile_write(struct profile *profile, FILE *out)
{
    profile_sort(profile);
    for (const struct profile_function *function = profile->functions;
         function && !ferror_unlocked(out); function = function->next)
        put_function(out, function, profile->has_checksums);
    return ferror_unlocked(out) ? -EIO : 0;
}
