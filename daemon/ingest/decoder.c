#include "daemon/ingest/decoder.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/model/alloc.h"
#include "daemon/model/record.h"
#include "daemon/model/text.h"

enum {
    FUTURE_MAX_MS = 1000,
    BUSY_MAX_THREADS = 1 << 20,
    MAX_SIGNAL = 64,
};

/* An aligned copy of a frame's fixed part, and where the rest lies. */
struct frame {
    union {
        struct frame_header header;
        struct frame_hello hello;
        struct frame_segment segment;
        struct frame_resume resume;
        struct frame_flush flush;
        struct frame_define define;
        struct frame_event event;
        struct frame_usage usage;
        struct frame_phase phase;
        struct frame_mark mark;
        struct frame_busy busy;
        struct frame_span span;
        struct frame_exit exit;
    };
    const char *rest;
    size_t rest_size;
    int64_t now_ms;
};

__attribute__((format(printf, 3, 4))) static int refuse(struct decoder *decoder, int code,
                                                        const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(decoder->error, sizeof decoder->error, format, arguments);
    va_end(arguments);
    struct counters *counters = &decoder->model->counters;
    counters->frames_malformed += code == EPROTO;
    counters->frames_oversized += code == EMSGSIZE;
    counters->versions_refused += code == EPROTONOSUPPORT;
    return -code;
}

/* A time in the life of the process so far. */
static int64_t time_in_life_ms(const struct decoder *decoder, const struct frame *frame,
                               int64_t time_ns)
{
    return clamp_i64(model_timeline_ms(decoder->model, time_ns),
                     decoder->stream->process->life.start_ms, frame->now_ms + FUTURE_MAX_MS);
}

static int join(struct decoder *decoder, const struct frame *frame, char *const texts[3])
{
    struct introduction who = {
        .uid = decoder->uid,
        .peer_pid = decoder->peer_pid,
        .user = decoder->user,
        .hello = &frame->hello,
        .job_name = texts[0],
        .job_key = texts[1],
        .process_name = texts[2],
    };
    int status = model_join(decoder->model, &who, frame->now_ms, &decoder->stream);
    if (status == -ESRCH)
        return refuse(decoder, EPERM, "the process of this stream has ended");
    if (status < 0)
        return refuse(decoder, EUSERS,
                      "too many processes; see --max-processes and --max-processes-per-user");
    decoder->greeted = true;
    decoder->sequence = decoder->stream->sequence;
    return DECODED_HELLO;
}

static int decode_hello(struct decoder *decoder, const struct frame *frame)
{
    if (decoder->greeted)
        return refuse(decoder, EPROTO, "a second HELLO");
    char *texts[3];
    const char *at = frame->rest;
    const char *end = at + frame->rest_size;
    size_t longest = 0;
    for (size_t i = 0; i < 3; i++) {
        size_t left = (size_t)(end - at);
        size_t size = i < 2 ? strnlen(at, left) : left;
        texts[i] = text_clean(at, size);
        longest = size > longest ? size : longest;
        at += size + (size < left);
    }
    int status = longest <= FRAME_MAX_TEXT_BYTES
                     ? join(decoder, frame, texts)
                     : refuse(decoder, EPROTO, "a name of %zu bytes in HELLO; the limit is %d",
                              longest, FRAME_MAX_TEXT_BYTES);
    for (size_t i = 0; i < 3; i++)
        free(texts[i]);
    return status;
}

static int decode_segment(struct decoder *decoder, const struct frame *frame)
{
    decoder->segment = frame->segment.index;
    return DECODED_SEGMENT;
}

static int decode_resume(struct decoder *decoder, const struct frame *frame)
{
    if (frame->resume.events > frame->resume.sequence || frame->resume.sequence > INT64_MAX)
        return refuse(decoder, EPROTO, "RESUME with an impossible position");
    record_gap(decoder->stream, frame->resume.sequence, frame->resume.events);
    decoder->sequence = frame->resume.sequence;
    return 0;
}

static int decode_flush(struct decoder *decoder, const struct frame *frame)
{
    decoder->token = frame->flush.token;
    return DECODED_FLUSH;
}

static int decode_definition(struct decoder *decoder, const struct frame *frame)
{
    uint16_t type = frame->header.type;
    uint32_t index = frame->define.index;
    uint32_t least = type == FRAME_REGION ? REGION_OVERFLOW + 1 : 0;
    uint32_t limit = type == FRAME_REGION ? FRAME_MAX_REGIONS : FRAME_MAX_THREADS;
    if (type == FRAME_STAT)
        limit = FRAME_MAX_STATS;
    if (index < least || index >= limit)
        return refuse(decoder, EPROTO, "a definition with index %u; %u to %u are accepted", index,
                      least, limit - 1);

    char *name = text_clean(frame->rest, frame->rest_size);
    struct thread *thread = type == FRAME_THREAD ? record_thread(decoder->stream, index) : NULL;
    if (type == FRAME_REGION) {
        record_region_name(decoder->stream, index, name,
                           frame->define.detail & (REGION_CPU | REGION_MEMORY));
    } else if (type == FRAME_STAT) {
        record_stat_name(decoder->stream, index, name);
    } else if (thread) {
        record_thread_name(decoder->stream, thread, frame->define.detail, name);
        thread->alive = true;
    }
    free(name);
    return 0;
}

/* Spreads packed values over their fields. Those in `unsigned_fields` must not be negative. */
static int unpack_values(struct decoder *decoder, const struct frame *frame, uint64_t present,
                         unsigned fields, uint64_t unsigned_fields, int64_t *values)
{
    if (present >> fields ||
        (size_t)__builtin_popcountll(present) * sizeof(int64_t) != frame->rest_size)
        return refuse(decoder, EPROTO, "the values of a frame of type %u do not match its mask",
                      frame->header.type);
    for (const char *at = frame->rest; present; at += sizeof(int64_t)) {
        unsigned field = take_bit(&present);
        memcpy(&values[field], at, sizeof(int64_t));
        if (values[field] < 0 && (unsigned_fields & BIT(field)))
            return refuse(decoder, EPROTO, "field %u of a frame of type %u is negative", field,
                          frame->header.type);
    }
    return 0;
}

static int decode_event(struct decoder *decoder, const struct frame *frame)
{
    struct event event;
    event.number = frame->event.number;
    event.present = frame->event.present;
    event.value[EVENT_TIME_NS] = 0;
    int status = unpack_values(decoder, frame, event.present, EVENT_FIELDS,
                               BIT(EVENT_FIRST_STAT) - BIT(EVENT_CPU_NS), event.value);
    if (status < 0)
        return status;
    if (!event_has(&event, EVENT_TIME_NS))
        return refuse(decoder, EPROTO, "an EVENT without a time");
    event.value[EVENT_TIME_MS] = model_timeline_ms(decoder->model, event.value[EVENT_TIME_NS]);
    record_event(decoder->stream, &event, frame->now_ms);
    return 0;
}

static int decode_usage(struct decoder *decoder, const struct frame *frame)
{
    struct usage_sample sample = {.time_ms = time_in_life_ms(decoder, frame, frame->usage.time_ns)};
    for (size_t field = 0; field < USAGE_FIELDS; field++)
        sample.value[field] = UNMEASURED;
    int status =
        unpack_values(decoder, frame, frame->usage.present, USAGE_FIELDS, UINT64_MAX, sample.value);
    if (status == 0)
        record_usage(decoder->stream->process, &sample);
    return status;
}

static int decode_phase(struct decoder *decoder, const struct frame *frame)
{
    const struct frame_phase *phase = &frame->phase;
    int64_t time_ms = time_in_life_ms(decoder, frame, phase->time_ns);
    struct reading at = {time_ms * NS_PER_MS + (phase->time_ns % NS_PER_MS + NS_PER_MS) % NS_PER_MS,
                         max_i64(phase->cpu_ns, UNMEASURED),
                         {0}};
    for (size_t i = 0; i < MEMORY_FIELDS; i++)
        at.memory_kb[i] = max_i64(phase->memory_kb[i], UNMEASURED);
    char *name = text_clean(frame->rest, frame->rest_size);
    record_phase(decoder->stream, phase->ordinal, name, &at);
    free(name);
    return 0;
}

static int decode_mark(struct decoder *decoder, const struct frame *frame)
{
    char *name = text_clean(frame->rest, frame->rest_size);
    record_mark(decoder->stream->process, name,
                time_in_life_ms(decoder, frame, frame->mark.time_ns));
    free(name);
    return 0;
}

static int check_busy(struct decoder *decoder, const struct frame *frame, const struct bin_run *run)
{
    const struct frame_busy *busy = &frame->busy;
    bool named = busy->thread != FRAME_NO_THREAD;
    int64_t span_ms = run->bin_ms * (int64_t)run->count;
    if (frame->rest_size % sizeof(struct bin) != 0 || run->bin_ms == 0 ||
        span_ms > FRAME_MAX_BUSY_SPAN_MS)
        return refuse(decoder, EPROTO,
                      "BUSY needs whole bins of at least 1 ms that span at most %d ms",
                      FRAME_MAX_BUSY_SPAN_MS);
    if (busy->source >= SOURCE_COUNT || (named && busy->thread >= FRAME_MAX_THREADS))
        return refuse(decoder, EPROTO, "BUSY with an unknown source or a thread past %d",
                      FRAME_MAX_THREADS - 1);
    if (busy->start_ms < INT64_MIN / 2 ||
        busy->start_ms > frame->now_ms - decoder->model->offset_ms + FUTURE_MAX_MS - span_ms)
        return refuse(decoder, EPROTO,
                      "BUSY ends in the future; its times are CLOCK_MONOTONIC milliseconds");
    uint64_t most_ns = (uint64_t)(run->bin_ms * NS_PER_MS) * (named ? 1 : BUSY_MAX_THREADS);
    for (size_t i = 0; i < run->count; i++)
        if (run->bins[i].busy_ns > run->bins[i].alive_ns || run->bins[i].alive_ns > most_ns)
            return refuse(decoder, EPROTO,
                          "bin %zu of BUSY has more busy or alive time than fits in it", i);
    return 0;
}

static int decode_busy(struct decoder *decoder, const struct frame *frame)
{
    const struct frame_busy *busy = &frame->busy;
    struct bin *bins = alloc_copy(frame->rest, frame->rest_size);
    struct bin_run run = {
        .bin_ms = busy->bin_ms, .count = frame->rest_size / sizeof *bins, .bins = bins};
    int status = check_busy(decoder, frame, &run);
    if (status == 0) {
        struct thread *thread =
            busy->thread == FRAME_NO_THREAD ? NULL : record_thread(decoder->stream, busy->thread);
        run.start_ms = busy->start_ms + decoder->model->offset_ms;
        record_busy(decoder->stream, (enum frame_source)busy->source, thread, run);
    }
    free(bins);
    return status;
}

static int decode_span(struct decoder *decoder, const struct frame *frame)
{
    const struct frame_span *span = &frame->span;
    if (span->region >= FRAME_MAX_REGIONS || span->self_ns > span->duration_ns)
        return refuse(decoder, EPROTO,
                      "SPAN with a region past %d, or more self time than duration",
                      FRAME_MAX_REGIONS - 1);
    record_spans(decoder->stream, span);
    return 0;
}

static int decode_exit(struct decoder *decoder, const struct frame *frame)
{
    const struct frame_exit *exit = &frame->exit;
    if (exit->signal < 0 || exit->signal > MAX_SIGNAL || exit->exit_code < -1 ||
        exit->exit_code > UINT8_MAX)
        return refuse(decoder, EPROTO, "EXIT with an impossible code or signal");
    decoder->ending = (struct life){
        .state = exit->signal ? STATE_KILLED : STATE_FINISHED,
        .end_ms = time_in_life_ms(decoder, frame, wrapping_add(exit->time_ns, NS_PER_MS - 1)),
        .exit_code = exit->signal ? UNMEASURED : exit->exit_code,
        .signal = exit->signal,
    };
    return DECODED_EXIT;
}

enum { TEXT = FRAME_MAX_TEXT_BYTES, ANY = FRAME_MAX_BYTES };

static const struct kind {
    const char *name;
    size_t fixed_size, most_rest;
    int (*decode)(struct decoder *decoder, const struct frame *frame);
} kinds[] = {
    [FRAME_HELLO] = {"HELLO", sizeof(struct frame_hello), ANY, decode_hello},
    [FRAME_SEGMENT] = {"SEGMENT", sizeof(struct frame_segment), 0, decode_segment},
    [FRAME_RESUME] = {"RESUME", sizeof(struct frame_resume), 0, decode_resume},
    [FRAME_FLUSH] = {"FLUSH", sizeof(struct frame_flush), 0, decode_flush},
    [FRAME_REGION] = {"REGION", sizeof(struct frame_define), TEXT, decode_definition},
    [FRAME_STAT] = {"STAT", sizeof(struct frame_define), TEXT, decode_definition},
    [FRAME_THREAD] = {"THREAD", sizeof(struct frame_define), TEXT, decode_definition},
    [FRAME_EVENT] = {"EVENT", sizeof(struct frame_event), ANY, decode_event},
    [FRAME_USAGE] = {"USAGE", sizeof(struct frame_usage), ANY, decode_usage},
    [FRAME_PHASE] = {"PHASE", sizeof(struct frame_phase), TEXT, decode_phase},
    [FRAME_MARK] = {"MARK", sizeof(struct frame_mark), TEXT, decode_mark},
    [FRAME_BUSY] = {"BUSY", sizeof(struct frame_busy), ANY, decode_busy},
    [FRAME_SPAN] = {"SPAN", sizeof(struct frame_span), 0, decode_span},
    [FRAME_EXIT] = {"EXIT", sizeof(struct frame_exit), 0, decode_exit},
};

/* Only the magic and the version are sure to stand where this daemon expects them. */
static int check_greeting(struct decoder *decoder, const struct frame_header *header,
                          const uint8_t *data)
{
    uint32_t words[2] = {0};
    if (header->size >= sizeof *header + sizeof words)
        memcpy(words, data + sizeof *header, sizeof words);
    if (header->type != FRAME_HELLO || words[0] != FRAME_MAGIC || words[1] == 0)
        return refuse(decoder, EPROTO,
                      "the first frame must be a HELLO with Millimon's magic number and a version");
    if (words[1] > FRAME_VERSION)
        return refuse(decoder, EPROTONOSUPPORT,
                      "protocol version %u is newer than this daemon's, %d; upgrade millimond",
                      words[1], FRAME_VERSION);
    return 0;
}

static int decode_frame(struct decoder *decoder, const struct frame_header *header,
                        const uint8_t *data, int64_t now_ms)
{
    const struct kind *kind =
        header->type < sizeof kinds / sizeof kinds[0] ? &kinds[header->type] : NULL;
    if (!kind || !kind->decode) {
        decoder->model->counters.frames_unknown++;
        return 0;
    }
    if (header->size < kind->fixed_size || header->size - kind->fixed_size > kind->most_rest)
        return refuse(
            decoder, EPROTO, "a %s frame of %u bytes; %zu to %zu are accepted", kind->name,
            header->size, kind->fixed_size,
            (size_t)min_i64((int64_t)(kind->fixed_size + kind->most_rest), FRAME_MAX_BYTES));
    struct frame frame = {.rest = (const char *)data + kind->fixed_size,
                          .rest_size = header->size - kind->fixed_size,
                          .now_ms = now_ms};
    memcpy(&frame, data, kind->fixed_size);
    return kind->decode(decoder, &frame);
}

static int decode_once(struct decoder *decoder, const struct frame_header *header,
                       const uint8_t *data, int64_t now_ms)
{
    struct stream *stream = decoder->stream;
    if (!decoder->greeted) {
        int status = check_greeting(decoder, header, data);
        return status < 0 ? status : decode_frame(decoder, header, data, now_ms);
    }
    if (!stream)
        return header->type == FRAME_FLUSH ? decode_frame(decoder, header, data, now_ms) : 0;
    if (!(header->flags & FRAME_NUMBERED))
        return decode_frame(decoder, header, data, now_ms);
    if (decoder->sequence++ < stream->sequence)
        return 0;
    /* A bad frame takes its number too, or a client that resends would never get past it. */
    stream->sequence++;
    stream->events += header->type == FRAME_EVENT;
    process_touch(stream->process);
    return decode_frame(decoder, header, data, now_ms);
}

int decode_frames(struct decoder *decoder, struct reader *in, int64_t now_ms)
{
    struct frame_header header;
    int status = DECODED_ALL;
    while (status == DECODED_ALL && (size_t)(in->end - in->at) >= sizeof header) {
        memcpy(&header, in->at, sizeof header);
        if (header.size < sizeof header)
            return refuse(decoder, EPROTO, "a frame of %u bytes is shorter than its header",
                          header.size);
        if (header.size > FRAME_MAX_BYTES)
            return refuse(decoder, EMSGSIZE, "a frame of %u bytes; the limit is %d", header.size,
                          FRAME_MAX_BYTES);
        if (header.size > (size_t)(in->end - in->at))
            break;
        in->at += header.size;
        status = decode_once(decoder, &header, in->at - header.size, now_ms);
    }
    return status;
}
