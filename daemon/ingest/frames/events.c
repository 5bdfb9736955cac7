/* EVENT frames. A busy client sends thousands in a row that have the same fields, so those are
 * taken as a batch. */
#include "daemon/ingest/frames/frames.h"
#include "daemon/model/jobs/recording/record.h"
#include "daemon/model/jobs/recording/record_regions.h"

#define UNSIGNED_FIELDS (BIT(EVENT_FIRST_STAT) - BIT(EVENT_CPU_NS))

static int read_first(struct decoder *decoder, const struct frame *frame, struct event *event)
{
    event->number = frame->event.number;
    event->present = frame->event.present;
    int status =
        unpack_values(decoder, frame, event->present, EVENT_FIELDS, UNSIGNED_FIELDS, event->value);
    if (status == 0 && !event_has(event, EVENT_TIME_NS))
        return refuse(decoder, EPROTO, "an EVENT without a time");
    return status;
}

/* How many of the next frames are like `first`, and so need none of the decoder's checks. */
static size_t read_numbers(const struct reader *in, const struct frame_event *first,
                           uint64_t *numbers, uint16_t *tracks, size_t room)
{
    const struct frame_event model = *first;
    size_t arrived = (size_t)(in->end - in->at) / model.header.size;
    size_t most = arrived < room ? arrived : room;
    size_t count = 0;
    for (const uint8_t *at = in->at; count < most; at += model.header.size) {
        struct frame_event next;
        memcpy(&next, at, sizeof next);
        if (next.header.size != model.header.size || next.header.type != FRAME_EVENT ||
            (next.header.flags ^ model.header.flags) & FRAME_NUMBERED ||
            next.present != model.present)
            break;
        tracks[count] = frame_track(next.header.flags);
        numbers[count++] = next.number;
    }
    return count;
}

/* Returns whether any is negative. */
static bool read_values(const uint8_t *at, size_t stride, int64_t *values, size_t count)
{
    uint64_t bits = 0;
    for (size_t i = 0; i < count; i++, at += stride) {
        memcpy(&values[i], at, sizeof values[i]);
        bits |= (uint64_t)values[i];
    }
    return bits >> 63U;
}

/* Extends a batch of one. A bad frame stays in the input, to be refused as the first of the next.
 */
static void read_alike(struct reader *in, const struct frame_event *first,
                       struct event_batch *batch, uint16_t *tracks)
{
    size_t more = read_numbers(in, first, batch->numbers + 1, tracks + 1, BATCH_EVENTS - 1);
    size_t offset = sizeof *first;
    for (uint64_t left = batch->present; left && more > 0; offset += sizeof(int64_t)) {
        unsigned field = take_bit(&left);
        int64_t *values = batch->values[field] + 1;
        if (read_values(in->at + offset, first->header.size, values, more) &&
            (UNSIGNED_FIELDS & BIT(field)))
            for (more = 0; values[more] >= 0;)
                more++;
    }
    batch->count += more;
    in->at += more * first->header.size;
}

int decode_event(struct decoder *decoder, const struct frame *frame)
{
    struct event first;
    int status = read_first(decoder, frame, &first);
    if (status < 0)
        return status;
    struct event_batch batch;
    struct batch_room room;
    batch_start(&batch, &room, first.present);
    batch_append(&batch, &first);
    uint16_t tracks[BATCH_EVENTS];
    tracks[0] = frame_track(frame->header.flags);
    read_alike(decoder->input, &frame->event, &batch, tracks);
    record_event_starts(decoder->stream, &batch, tracks);
    if (frame->header.flags & FRAME_NUMBERED) {
        decoder->sequence += batch.count - 1;
        decoder->stream->sequence += batch.count - 1;
        decoder->stream->events += batch.count - 1;
    }
    int64_t *times = batch.values[EVENT_TIME_NS];
    for (size_t i = 0, count = batch.count; i < count; i++)
        times[i] = model_timeline_ms(decoder->model, times[i]);
    record_events(decoder->stream, &batch, frame->now_ms);
    return 0;
}
