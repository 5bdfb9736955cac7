#include "daemon/model/timeline/shelves.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <xxhash.h>

#include "common/alloc.h"
#include "common/numbers.h"

/* A page of the database. Steady and idle jobs never have so much. */
enum { SHELF_LEAST_BYTES = 4096 };

static void unload(struct shelf *shelf)
{
    if (shelf->bins)
        tier_clear(shelf->bins);
    free(shelf->bins);
    shelf->bins = NULL;
}

void shelves_free(struct shelves *shelves)
{
    for (size_t i = 0; i < shelves->count; i++)
        unload(&shelves->list[i]);
    free(shelves->list);
    *shelves = (struct shelves){0};
}

static void append(struct shelves *shelves, struct shelf shelf)
{
    shelves->list = alloc_grow(shelves->list, shelves->count, sizeof shelf);
    shelves->list[shelves->count++] = shelf;
}

const struct shelf *shelves_take(struct shelves *shelves, struct tier *tier, int64_t until_ms,
                                 struct bytes *out)
{
    size_t kept = 0;
    for (size_t i = 0; i < shelves->count; i++) {
        if (shelves->list[i].end_ms > tier->floor_ms)
            shelves->list[kept++] = shelves->list[i];
        else
            unload(&shelves->list[i]);
    }
    shelves->count = kept;
    struct tier old;
    if (!tier_split(tier, until_ms, SHELF_LEAST_BYTES, &old))
        return NULL;
    old.floor_ms = tier_start_ms(&old); /* how long a series keeps them must not set it apart */
    tier_save(&old, SAVE_WHOLE, tier_end_ms(&old), out);
    append(shelves, (struct shelf){XXH3_64bits(out->data, out->size) >> 1U, tier_start_ms(&old),
                                   tier_end_ms(&old), .bins = alloc_copy(&old, sizeof old)});
    return &shelves->list[shelves->count - 1];
}

int shelves_require(const struct shelves *shelves, int64_t start_ms, int64_t end_ms)
{
    int status = 0;
    for (size_t i = 0; i < shelves->count; i++) {
        struct shelf *shelf = &shelves->list[i];
        if (shelf->end_ms <= start_ms || shelf->start_ms >= end_ms)
            continue;
        shelf->open_turns = FETCHED_TURNS;
        shelf->wanted = !shelf->bins;
        status = shelf->wanted ? -EAGAIN : status;
    }
    return status;
}

int shelf_supply(struct shelf *shelf, int64_t width_ms, struct reader in)
{
    struct tier_extent extent = tier_read_extent(&in);
    if (in.failed || extent.width_ms != width_ms || extent.first < shelf->start_ms / width_ms ||
        extent.first != shelf->end_ms / width_ms - (int64_t)extent.count)
        return -EBADMSG;
    unload(shelf);
    shelf->bins = alloc_zeroed(1, sizeof *shelf->bins);
    tier_restore(shelf->bins, extent, &in);
    tier_pack(shelf->bins);
    if (in.failed)
        unload(shelf);
    return in.failed ? -EBADMSG : 0;
}

bool shelves_unload(struct shelves *shelves)
{
    bool any = false;
    for (size_t i = 0; i < shelves->count; i++) {
        if (shelves->list[i].open_turns > 0)
            shelves->list[i].open_turns--;
        else
            unload(&shelves->list[i]);
        any |= shelves->list[i].bins != NULL;
    }
    return any;
}

void shelves_read(const struct shelves *shelves, int64_t start_ms, int64_t bin_ms, size_t count,
                  struct bin *out)
{
    for (size_t i = 0; i < shelves->count; i++) {
        const struct shelf *shelf = &shelves->list[i];
        if (shelf->end_ms <= start_ms || shelf->start_ms >= start_ms + bin_ms * (int64_t)count)
            continue;
        assert(shelf->bins);
        int64_t first = max_i64(shelf->start_ms - start_ms, 0) / bin_ms;
        size_t size =
            (size_t)(min_i64((shelf->end_ms - 1 - start_ms) / bin_ms + 1, (int64_t)count) - first);
        struct bin *bins = alloc_resize(NULL, size, sizeof *bins);
        tier_read(shelf->bins, start_ms + first * bin_ms, bin_ms, size, bins);
        for (size_t k = 0; k < size; k++)
            bins_accumulate(out + first + k, bins + k, 1);
        free(bins);
    }
}

void shelves_merge(struct shelves *shelves, struct tier *tier, const struct shelves *other)
{
    for (size_t i = 0; i < other->count; i++) {
        if (other->list[i].bins)
            tier_merge(tier, other->list[i].bins);
        else if (other->list[i].end_ms > tier->floor_ms)
            append(shelves, other->list[i]);
    }
}

#define SHELF(member) FIELD(struct shelf, member)

static const struct field fields[] = {SHELF(id), SHELF(start_ms), SHELF(end_ms), {0}};

void shelves_save(const struct shelves *shelves, struct bytes *out)
{
    bytes_put(out, shelves->count);
    for (size_t i = 0; i < shelves->count; i++)
        fields_save(&shelves->list[i], fields, out);
}

void shelves_load(struct shelves *shelves, struct reader *in)
{
    shelves_free(shelves);
    for (uint64_t left = reader_get(in); left > 0 && !in->failed; left--) {
        struct shelf shelf = {0};
        fields_load(&shelf, fields, in);
        if (!timeline_holds(shelf.start_ms) || !timeline_holds(shelf.end_ms) ||
            shelf.start_ms >= shelf.end_ms)
            reader_fail(in);
        append(shelves, shelf);
    }
}
