#include "daemon/model/events/bundles.h"

#include <errno.h>
#include <stdlib.h>

#include "common/alloc.h"
#include "daemon/model/events/rollup.h"

enum {
    /* Taking in as many holds up the loop for a few milliseconds. */
    BUNDLE_MAX_CHUNKS = 2048,
    /* Threads record a little out of turn, so the newest may yet get late events. */
    OPEN_CHUNKS = 2,
};

/* Thinning goes on at the first whole chunk, so no bundle has both kinds. */
static bool may_bundle(const struct events *events, size_t place, size_t count)
{
    size_t thinned = events->thinned_chunks, members = 0;
    if (place + count + OPEN_CHUNKS > events->chunk_count ||
        (thinned > 0 && place <= thinned && thinned < place + count) ||
        (place < thinned && events_have_excess_thinned(events)))
        return false;
    for (size_t i = place; i < place + count; i++) {
        const struct chunk *chunk = events->chunks[i];
        members += chunk_members(chunk);
        if (!chunk->saved || chunk->wanted || chunk->rows.size > 0 || chunk->late_count > 0 ||
            members > BUNDLE_MAX_CHUNKS)
            return false;
    }
    return true;
}

static struct chunk *bundle_of(struct rollup_branch branch)
{
    struct digest digest = {0};
    rollup_merge(branch, 0, &digest);
    struct chunk *bundle = chunk_from_digest(&digest, NULL);
    bundle->thinned = branch.chunks[0]->thinned;
    bundle->saved = true;
    bundle->landmarks = 0;
    bundle->least_id = UINT64_MAX;
    for (size_t i = 0; i < branch.count; i++) {
        const struct chunk *chunk = branch.chunks[i];
        uint64_t least_id = chunk->members ? chunk->least_id : chunk->id;
        bundle->members += (uint32_t)chunk_members(chunk);
        bundle->landmarks += chunk->landmarks;
        bundle->id = chunk->id > bundle->id ? chunk->id : bundle->id;
        bundle->least_id = least_id < bundle->least_id ? least_id : bundle->least_id;
    }
    return bundle;
}

/* From the end, so that the places of the earlier chunks hold. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as the roll-up */
static void bundle_branch(struct events *events, struct rollup_branch branch)
{
    size_t place = (size_t)(branch.chunks - events->chunks);
    if (!branch.node)
        return;
    if (may_bundle(events, place, branch.count)) {
        events_exchange(events, place, branch.count, &(struct chunk *){bundle_of(branch)}, 1);
        return;
    }
    bundle_branch(events, rollup_half(branch, 1));
    bundle_branch(events, rollup_half(branch, 0));
}

static struct rollup_branch whole_tree(struct events *events)
{
    return rollup_mend(&events->rollup, events->chunks, events->chunk_count);
}

void events_bundle(struct events *events)
{
    if (!events->may_bundle || events->open_turns > 0)
        return;
    size_t count = events->chunk_count;
    bundle_branch(events, whole_tree(events));
    events->may_bundle = events->unsaved || events->loaded;
    if (events->chunk_count == count)
        return;
    whole_tree(events); /* frees the nodes of those that went */
    events->chunks = alloc_shrink(events->chunks, events->chunk_count, sizeof(struct chunk *));
}

int events_unbundle(struct events *events, size_t place, size_t end)
{
    int status = 0;
    events->open_turns = FETCHED_TURNS;
    for (size_t i = place; events->bundles > 0 && i < end; i++)
        if (events->chunks[i]->members && !events_require(events, events->chunks[i]))
            status = -EAGAIN;
    return status;
}

void bundle_list_member(struct bytes *members, uint64_t id, bool thinned, struct reader digest)
{
    bytes_put(members, id);
    bytes_put(members, thinned);
    bytes_put_blob(members, digest.at, (size_t)(digest.end - digest.at));
}

/* Fills the list, and returns whether they make up the bundle. */
static bool read_members(const struct chunk *bundle, struct reader in, struct chunk **list)
{
    uint64_t count = 0;
    for (size_t i = 0; i < bundle->members; i++) {
        uint64_t id = reader_get(&in);
        bool thinned = reader_get(&in);
        list[i] = chunk_from_stored(id, thinned, reader_blob(&in));
        if (!list[i] || thinned != bundle->thinned || (i && list[i]->first <= list[i - 1]->last))
            return false;
        count += list[i]->count;
    }
    return !reader_more(&in) && count == bundle->count && list[0]->first == bundle->first &&
           list[bundle->members - 1]->last == bundle->last;
}

int events_supply_members(struct events *events, uint64_t first, const struct bytes *members)
{
    size_t place = events_search(events, first);
    struct chunk *bundle = place < events->chunk_count ? events->chunks[place] : NULL;
    if (!bundle || !bundle->members)
        return 0;
    size_t count = bundle->members;
    struct chunk **list = alloc_zeroed(count, sizeof(struct chunk *));
    if (!read_members(bundle, reader_of(members->data, members->size), list)) {
        for (size_t i = 0; i < count && list[i]; i++)
            chunk_destroy(list[i]);
        free(list);
        return -EBADMSG;
    }
    struct bytes late = bundle->late;
    size_t saved_bytes = bundle->late_saved_bytes;
    bundle->late = (struct bytes){0};
    events_exchange(events, place, 1, list, count);
    free(list);
    for (struct reader in = reader_of(late.data, late.size); reader_more(&in);) {
        struct event event = {0};
        size_t owner = events_search(events, event_decode(&in, &event)->number);
        events_add_late(events, events->chunks[owner], &event, in.at <= late.data + saved_bytes);
    }
    bytes_free(&late);
    events_limit_thinned(events);
    return 0;
}
