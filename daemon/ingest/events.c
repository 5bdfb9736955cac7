/* EVENT frames. A busy client sends thousands in a row, so they are taken in runs. */
#include <errno.h>
#include <string.h>

#include "daemon/ingest/frames.h"
#include "daemon/model/record.h"

enum { RUN_EVENTS = 128 };

static int read_event(struct decoder *decoder, const struct frame *frame, const char *rest,
                      struct event *event)
{
    struct frame_event fixed;
    memcpy(&fixed, rest - sizeof fixed, sizeof fixed);
    event->number = fixed.number;
    event->present = fixed.present;
    event->value[EVENT_TIME_NS] = 0;
    int status = unpack_values(decoder, frame, rest, fixed.present, EVENT_FIELDS,
                               BIT(EVENT_FIRST_STAT) - BIT(EVENT_CPU_NS), event->value);
    if (status < 0)
        return status;
    if (!event_has(event, EVENT_TIME_NS))
        return refuse(decoder, EPROTO, "an EVENT without a time");
    event->value[EVENT_TIME_MS] = model_timeline_ms(decoder->model, event->value[EVENT_TIME_NS]);
    return 0;
}

/* Takes the next frame if it has the same header, and so needs none of the decoder's checks. */
static bool take_alike(struct decoder *decoder, const struct frame_header *header)
{
    struct reader *in = decoder->input;
    if ((size_t)(in->end - in->at) < header->size || memcmp(in->at, header, sizeof *header) != 0)
        return false;
    in->at += header->size;
    if (header->flags & FRAME_NUMBERED) {
        decoder->sequence++;
        decoder->stream->sequence++;
        decoder->stream->events++;
    }
    return true;
}

int decode_event(struct decoder *decoder, const struct frame *frame)
{
    struct event run[RUN_EVENTS];
    size_t count = 0;
    int status = 0;
    do {
        status = read_event(decoder, frame, frame->rest + count * frame->header.size, &run[count]);
    } while (status == 0 && ++count < RUN_EVENTS && take_alike(decoder, &frame->header));
    if (count > 0)
        record_events(decoder->stream, run, count, frame->now_ms);
    return status;
}
