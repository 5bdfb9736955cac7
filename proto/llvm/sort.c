/* The order of LLVM's text. */
#include "proto/llvm/profile.h"

#include "proto/llvm/context.h"
#include "proto/llvm/link.h"

typedef int comparison(const void *left, const void *right);

static int ascending(uint64_t left, uint64_t right)
{
    return (left > right) - (left < right);
}

static int compare_functions(const void *left, const void *right)
{
    const struct profile_function *a = left, *b = right;
    if (a->total != b->total)
        return ascending(b->total, a->total);
    if (a->name[0] == '[' && b->name[0] == '[')
        return profile_context_compare(a->name, b->name);
    return strcmp(a->name, b->name);
}

static int compare_inlined(const void *left, const void *right)
{
    const struct profile_function *a = left, *b = right;
    int order = ascending(profile_location_rank(a->location), profile_location_rank(b->location));
    return order ? order : strcmp(a->name, b->name);
}

static int compare_records(const void *left, const void *right)
{
    const struct profile_record *a = left, *b = right;
    return ascending(profile_location_rank(a->location), profile_location_rank(b->location));
}

static int compare_targets(const void *left, const void *right)
{
    const struct profile_target *a = left, *b = right;
    return a->count != b->count ? ascending(b->count, a->count) : strcmp(a->name, b->name);
}

static void *join(void *left, void *right, comparison *compare)
{
    void *head = NULL, *tail = &head;
    while (left && right) {
        void **least = compare(left, right) <= 0 ? &left : &right;
        profile_link_set(tail, *least);
        tail = *least;
        *least = profile_link_get(tail);
    }
    profile_link_set(tail, left ? left : right);
    return head;
}

/* A merge sort, which needs no memory. runs[i] has 2^i nodes, or none. */
static void sort_list(void *head, comparison *compare)
{
    void *runs[64], *rest = profile_link_get(head), *sorted = NULL;
    size_t levels = 0;
    while (rest) {
        void *run = rest;
        rest = profile_link_get(run);
        profile_link_set(run, NULL);
        size_t level = 0;
        for (; level < levels && runs[level]; level++) {
            run = join(runs[level], run, compare);
            runs[level] = NULL;
        }
        runs[level] = run;
        levels += level == levels;
    }
    for (size_t level = 0; level < levels; level++)
        sorted = join(runs[level], sorted, compare);
    profile_link_set(head, sorted);
}

void profile_sort(struct profile *profile)
{
    /* The parts go first, while the functions are still in the order of memory. */
    for (struct profile_function *outer = profile->functions; outer; outer = outer->next) {
        for (struct profile_function *part = outer; part; part = profile_walk(part)) {
            sort_list(&part->inlined, compare_inlined);
            sort_list(&part->records, compare_records);
            for (struct profile_record *record = part->records; record; record = record->next)
                sort_list(&record->targets, compare_targets);
        }
    }
    sort_list(&profile->functions, compare_functions);
}
