/* The order of LLVM's text. */
#include "proto/llvm/profile.h"

#include <stdlib.h>

#include "common/alloc.h"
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

static int compare_nodes(const void *left, const void *right, void *compare)
{
    return (*(comparison **)compare)(*(void *const *)left, *(void *const *)right);
}

static void sort_list(void *link, comparison *compare)
{
    size_t count = 0;
    for (void *node = link; (node = profile_link_get(node));)
        count++;
    if (count < 2)
        return;
    void **nodes = alloc_zeroed(count + 1, sizeof *nodes);
    for (size_t i = 0; i < count; i++)
        nodes[i] = profile_link_get(i ? nodes[i - 1] : link);
    qsort_r(nodes, count, sizeof *nodes, compare_nodes, &compare);
    for (size_t i = 0; i <= count; link = nodes[i++])
        profile_link_set(link, nodes[i]);
    free(nodes);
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
