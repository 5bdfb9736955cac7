#include "client-lib/src/transport/outbox.h"

#include <string.h>

void outbox_rewind(struct outbox *outbox)
{
    outbox->progress = (struct outbox_progress){0};
}

static bool next_hello(struct outbox *outbox, struct parcel *parcel)
{
    if (outbox->progress.greeted)
        return false;
    outbox->progress.greeted = true;
    *parcel =
        (struct parcel){(const uint8_t *)outbox->hello, outbox->hello->fixed.header.size, NULL};
    return true;
}

static bool next_segment(struct outbox *outbox, struct parcel *parcel)
{
    unsigned index = outbox->progress.segments;
    if (index == LOAD_ACQUIRE(outbox->arena->count))
        return false;
    outbox->progress.segments++;
    struct frame_segment frame = {{sizeof frame, FRAME_SEGMENT, 0}, .index = index};
    memcpy(outbox->buffer, &frame, sizeof frame);
    *parcel = (struct parcel){outbox->buffer, sizeof frame, &outbox->arena->segments[index].memfd};
    return true;
}

static bool next_definitions(struct outbox *outbox, struct parcel *parcel)
{
    const struct shared_header *header = outbox->journal->header;
    uint32_t sent = outbox->progress.definitions_bytes;
    uint32_t written = LOAD_ACQUIRE(header->definitions_bytes);
    if (written <= sent || written > SHARED_DEFINITIONS_BYTES)
        return false;
    outbox->progress.definitions_bytes = written;
    *parcel = (struct parcel){(const uint8_t *)header + SHARED_DEFINITIONS_OFFSET + sent,
                              written - sent, NULL};
    return true;
}

static bool next_flush(struct outbox *outbox, struct parcel *parcel)
{
    struct outbox_progress *progress = &outbox->progress;
    if (progress->waiting_token == progress->flush_token || !progress->resumed ||
        progress->position < progress->waiting_position)
        return false;
    progress->flush_token = progress->waiting_token;
    struct frame_flush frame = {{sizeof frame, FRAME_FLUSH, 0}, progress->flush_token};
    memcpy(outbox->buffer, &frame, sizeof frame);
    *parcel = (struct parcel){outbox->buffer, sizeof frame, NULL};
    return true;
}

static bool next_journal(struct outbox *outbox, uint64_t head, struct parcel *parcel)
{
    struct outbox_progress *progress = &outbox->progress;
    uint8_t *batch = outbox->buffer + sizeof(struct frame_resume);
    struct journal_mark tail;
    size_t size =
        journal_read(outbox->journal, progress->position, head, batch, OUTBOX_BATCH_BYTES, &tail);
    *parcel = (struct parcel){batch, size, NULL};
    if (!progress->resumed || progress->position < tail.position) {
        struct frame_resume frame = {{sizeof frame, FRAME_RESUME, 0}, tail.sequence, tail.events};
        memcpy(outbox->buffer, &frame, sizeof frame);
        *parcel = (struct parcel){outbox->buffer, sizeof frame + size, NULL};
        progress->resumed = true;
        progress->position = tail.position;
    }
    progress->position += size;
    return parcel->size > 0;
}

bool outbox_next(struct outbox *outbox, uint64_t flush_token, struct parcel *parcel)
{
    /* Read before the definitions are, so that no frame gets ahead of a name that it uses. */
    uint64_t head = journal_head(outbox->journal);
    struct outbox_progress *progress = &outbox->progress;
    if (progress->waiting_token == progress->flush_token && flush_token > progress->flush_token) {
        progress->waiting_token = flush_token;
        progress->waiting_position = head;
    }
    return next_hello(outbox, parcel) || next_segment(outbox, parcel) ||
           next_definitions(outbox, parcel) || next_flush(outbox, parcel) ||
           next_journal(outbox, head, parcel);
}
