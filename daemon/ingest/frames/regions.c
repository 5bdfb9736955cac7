/* Checks the frames that tell of regions, and records them. */
#include "daemon/ingest/frames/frames.h"
#include "daemon/model/jobs/recording/record_regions.h"

static int check_region(struct decoder *decoder, uint32_t region)
{
    return region < FRAME_MAX_REGIONS
               ? 0
               : refuse(decoder, EPROTO, "a region's index is past %d", FRAME_MAX_REGIONS - 1);
}

static int check_span(struct decoder *decoder, const struct frame_span *span)
{
    if (span->region >= FRAME_MAX_REGIONS || span->self_ns > span->duration_ns)
        return refuse(decoder, EPROTO,
                      "SPAN with a region past %d, or more self time than duration",
                      FRAME_MAX_REGIONS - 1);
    return 0;
}

int decode_span(struct decoder *decoder, const struct frame *frame)
{
    int status = check_span(decoder, &frame->span);
    if (status == 0)
        record_spans(decoder->stream, &frame->span);
    return status;
}

int decode_trace(struct decoder *decoder, const struct frame *frame)
{
    const struct frame_trace *trace = &frame->trace;
    uint16_t callers[UINT8_MAX];
    if (frame->rest_size % sizeof *callers != 0 || trace->start_ns < 0 ||
        (trace->start_ns && trace->span.count != 1) ||
        (trace->thread >= FRAME_MAX_THREADS && trace->thread != FRAME_NO_THREAD))
        return refuse(decoder, EPROTO,
                      "TRACE needs a whole path, a thread below %d, and a start only for one span",
                      FRAME_MAX_THREADS);
    memcpy(callers, frame->rest, frame->rest_size);
    int status = check_span(decoder, &trace->span);
    if (status == 0)
        record_trace(decoder->stream, trace, callers, frame->rest_size / sizeof *callers);
    return status;
}

int decode_slice(struct decoder *decoder, const struct frame *frame)
{
    const struct frame_slice *slice = &frame->slice;
    int64_t offset_ms = decoder->model->offset_ms;
    if (slice->width_ms == 0 || slice->width_ms > FRAME_MAX_BUSY_SPAN_MS ||
        slice->start_ms > frame->now_ms - offset_ms + FUTURE_MAX_MS - slice->width_ms)
        return refuse(decoder, EPROTO,
                      "SLICE needs a width of 1 to %d ms, and a time of CLOCK_MONOTONIC that has "
                      "passed",
                      FRAME_MAX_BUSY_SPAN_MS);
    int status = check_region(decoder, slice->region);
    if (status == 0 &&
        slice->start_ms + slice->width_ms > decoder->stream->process->life.start_ms - offset_ms)
        record_slice(decoder->stream, slice->region, slice->start_ms + offset_ms, slice->width_ms,
                     slice->busy_ns);
    return status;
}

int decode_amount(struct decoder *decoder, const struct frame *frame)
{
    int status = check_region(decoder, frame->amount.region);
    if (status == 0 && frame->amount.kind < AMOUNT_KINDS)
        record_amount(decoder->stream, &frame->amount);
    return status;
}

int decode_place(struct decoder *decoder, const struct frame *frame)
{
    if (!frame->texts[0][0] || !frame->texts[1][0])
        return refuse(decoder, EPROTO, "PLACE needs a region's name, a NUL and a function");
    record_place(decoder->stream->process->job, frame->texts[0], frame->texts[1], frame->texts[2],
                 frame->place.line);
    return 0;
}

/* Only checks them if `event` is NULL. Two clocks took the times, so they are cut to fit. */
static bool read_paths(const struct stream *stream, struct reader in, struct slow_event *event)
{
    uint64_t left_ns = event ? (uint64_t)event->duration_ns : 0;
    for (size_t i = 0; i < EVENT_MAX_PATHS && reader_more(&in); i++) {
        uint64_t self_ns = 0;
        uint16_t depth = 0, path[PATH_MAX_DEPTH + 1];
        reader_copy(&in, &self_ns, sizeof self_ns);
        reader_copy(&in, &depth, sizeof depth);
        if (depth == 0 || depth > PATH_MAX_DEPTH + 1)
            return false;
        reader_copy(&in, path, depth * sizeof *path);
        self_ns = self_ns < left_ns ? self_ns : left_ns;
        left_ns -= self_ns;
        if (event)
            record_event_path(stream, event, self_ns, path, depth);
    }
    return !in.failed && !reader_more(&in);
}

int decode_event_end(struct decoder *decoder, const struct frame *frame)
{
    struct reader paths = reader_of(frame->rest, frame->rest_size);
    if (!read_paths(decoder->stream, paths, NULL))
        return refuse(decoder, EPROTO, "EVENT_END takes up to %d whole paths of 1 to %d regions",
                      EVENT_MAX_PATHS, PATH_MAX_DEPTH + 1);
    struct slow_event *slow = record_event_end(decoder->stream, frame_track(frame->header.flags),
                                               frame->event_end.time_ns, frame->event_end.is_exit);
    if (slow)
        read_paths(decoder->stream, paths, slow);
    return 0;
}
