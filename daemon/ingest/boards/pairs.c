#include "daemon/ingest/boards/pairs.h"

#include <errno.h>

/* A writer that died or stopped in an update never finishes it, so the last try is taken as it is:
 * it is wrong by one span at most. */
enum { READ_TRIES = 16 };

/* NULL if it is nowhere, has not arrived, or makes no sense. */
static const void *follow(struct pair_walk *walk, shared_place place, size_t size)
{
    const void *object = NULL;
    /* Places that overlap or go round in a circle must not cost more than the segments hold. */
    if (!boards_resolve(walk->boards, place, size, &object) ||
        (object && (walk->read_bytes += size) > walk->boards->mapped_bytes))
        walk->status = -EBADMSG;
    walk->incomplete |= place && !object;
    return walk->status == 0 ? object : NULL;
}

static void walk_pairs(struct pair_walk *walk, size_t lane, pair_visitor *visit, void *context)
{
    shared_place place = ACQUIRE(walk->boards->lanes[lane].board->first_pair);
    for (const struct board_pair *pair; (pair = follow(walk, place, sizeof *pair));
         place = ACQUIRE(pair->next)) {
        size_t region = LOAD(pair->region);
        if (region >= FRAME_MAX_REGIONS)
            walk->status = -EBADMSG;
        else if (LOAD(pair->figures.sequence) > 1)
            visit(context, &(struct pair){lane, region, &pair->figures, &pair->extras, NULL, pair});
    }
}

static void walk_groups(struct pair_walk *walk, size_t lane, pair_visitor *visit, void *context)
{
    const struct board *board = walk->boards->lanes[lane].board;
    size_t count = LOAD(board->group_count);
    if (count > BOARD_GROUPS)
        walk->status = -EBADMSG;
    walk->has_groups |= count > 0;
    for (size_t g = 0; g < count && walk->status == 0; g++) {
        const struct board_group *group = follow(walk, LOAD(board->groups[g]), sizeof *group);
        for (size_t i = 0; group && i < GROUP_REGIONS; i++)
            if (LOAD(group->regions[i].sequence) > 1)
                visit(context, &(struct pair){lane, g * GROUP_REGIONS + i, &group->regions[i],
                                              &group->extras[i], group->histograms[i], NULL});
    }
}

int pairs_walk(struct pair_walk *walk, pair_visitor *visit, void *context)
{
    walk->read_bytes = 0;
    for (size_t lane = 0; lane < walk->boards->lane_count && walk->status == 0; lane++) {
        if (!walk->boards->lanes[lane].board) {
            walk->incomplete = true;
            continue;
        }
        walk_pairs(walk, lane, visit, context);
        walk_groups(walk, lane, visit, context);
    }
    return walk->status;
}

struct region_totals pair_totals(const struct pair *pair)
{
    const struct board_region *region = pair->figures;
    const struct board_extras *extras = pair->extras;
    struct region_totals totals = {0};
    for (int tries = 0; tries < READ_TRIES; tries++) {
        uint64_t sequence = ACQUIRE(region->sequence);
        totals = (struct region_totals){
            .count = sequence / 2,
            .total_ns = LOAD(region->total_ns),
            .self_ns = LOAD(region->self_ns),
            .min_ns = ~LOAD(region->inverted_min_ns),
            .max_ns = LOAD(region->max_ns),
            .cpu_ns = LOAD(extras->cpu_ns),
            .vmem_kb = LOAD(extras->vmem_kb),
            .rss_kb = LOAD(extras->rss_kb),
            .unexplained_vmem_kb = pair->whole ? LOAD(pair->whole->unexplained_vmem_kb) : 0,
            .unexplained_rss_kb = pair->whole ? LOAD(pair->whole->unexplained_rss_kb) : 0,
        };
        /* The fields before the sequence again; pairs with the writer's release of each. */
        atomic_thread_fence(memory_order_acquire);
        if (sequence % 2 == 0 && LOAD(region->sequence) == sequence)
            break;
    }
    return totals;
}

static void add_table(struct histogram *sum, const _Atomic uint64_t *table, size_t slots)
{
    for (size_t i = 0; table && i < slots; i++) {
        uint64_t slot = LOAD(table[i]);
        unsigned bucket = slot % SLOT_ONE_SPAN;
        if (slot >= SLOT_ONE_SPAN && bucket < HISTOGRAM_BUCKETS)
            *histogram_cover(sum, bucket, bucket) += slot / SLOT_ONE_SPAN;
    }
}

void pair_add_histogram(struct pair_walk *walk, const struct pair *pair, struct histogram *sum)
{
    unsigned first = histogram_bucket(~LOAD(pair->figures->inverted_min_ns));
    unsigned last = histogram_bucket(LOAD(pair->figures->max_ns));
    if (first > last)
        return;
    uint64_t *counts = histogram_cover(sum, first, last);
    if (pair->buckets) {
        for (unsigned bucket = first; bucket <= last; bucket++)
            counts[bucket - first] += LOAD(pair->buckets[bucket]);
        return;
    }
    add_table(sum, pair->whole->first_table, PAIR_FIRST_SLOTS);
    for (unsigned i = 0; i < PAIR_LATER_TABLES; i++) {
        size_t slots = pair_later_slots(i);
        add_table(sum,
                  follow(walk, ACQUIRE(pair->whole->later_tables[i]), slots * sizeof(uint64_t)),
                  slots);
    }
}
