/* The counts and the inbox. Chunks travel apart, since they leave memory one by one. */
#include "daemon/model/events/events.h"

#define COUNT(member) FIELD(struct events, member)

static const struct field counts[] = {
    COUNT(next_chunk_id), COUNT(dropped), COUNT(skipped), COUNT(highest), {0}};

static void save(void *part, struct saving *saving)
{
    struct events *events = part;
    struct bytes *out = saving->out;
    size_t from = saving->scope == SAVE_CHANGES ? events->inbox_saved_bytes : 0;
    fields_save(events, counts, out);
    bytes_put(out, from);
    bytes_put_blob(out, from ? events->inbox.data + from : events->inbox.data,
                   events->inbox.size - from);
    events->inbox_saved_bytes = events->inbox.size;
}

static void load(void *part, struct loading *loading)
{
    struct events *events = part;
    struct reader *in = loading->in;
    fields_load(events, counts, in);
    if (reader_bounded(in, events->inbox.size) == 0) {
        events->inbox.size = events->inbox_count = 0;
        events->inbox_last = (struct event){0};
    }
    struct reader added = reader_blob(in);
    bytes_append(&events->inbox, added.at, (size_t)(added.end - added.at));
    events->inbox_saved_bytes = events->inbox.size;
    struct event_batch batch;
    struct batch_room room;
    while (batch_decode(&added, &events->inbox_last, &batch, &room))
        for (size_t i = 0; i < batch.count; i++)
            if (events->inbox_count++ == 0 || batch.numbers[i] < events->inbox_lowest)
                events->inbox_lowest = batch.numbers[i];
    if (added.failed)
        reader_fail(in);
}

static void release(void *part)
{
    events_free(part);
}

const struct part events_part = {
    .version = 1, .is_history_only = true, .save = save, .load = load, .free = release};
