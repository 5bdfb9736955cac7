/* One frame and the state of its input, as the functions that each take one kind see them. */
#ifndef INGEST_FRAMES_FRAMES_H
#define INGEST_FRAMES_FRAMES_H

#include <errno.h>
#include <string.h>

#include "daemon/model/format/benchmark.h"
#include "daemon/model/jobs/model.h"

/* Why decoding stopped, if not for an error. */
enum decoded {
    DECODED_ALL,     /* what is left is less than a frame */
    DECODED_HELLO,   /* `stream` is now set */
    DECODED_SEGMENT, /* see `segment` */
    DECODED_FLUSH,   /* see `token` */
    DECODED_EXIT,    /* see `ending` */
    DECODED_PART,    /* of a benchmark result; see `part` */
};

#define TOO_MANY_CONNECTIONS                                                                       \
    "too many connections; see --max-processes and --max-processes-per-user"

struct decoder {
    struct model *model;
    uint32_t uid, peer_pid;
    const char *user;

    bool is_excess; /* past the limit on connections, and read only to learn its job */
    bool greeted;
    struct stream *stream; /* its owner clears it when the process ends; then only flushes count */
    uint64_t sequence;     /* of the next numbered frame in this input; see also farewells.h */

    uint32_t segment;
    struct reader *input; /* during decode_frames */
    uint64_t token;
    struct life ending;
    struct process *ended; /* one that an observer has seen end; NULL: the stream's own */
    struct benchmark_cursor benchmark; /* once begun, the input holds nothing else */
    struct reader part;                /* the whole frame, checked, where it lies in the input */
    char error[160];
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
        struct frame_trace trace;
        struct frame_slice slice;
        struct frame_amount amount;
        struct frame_place place;
        struct frame_event_end event_end;
        struct frame_exit exit;
        struct frame_process process;
        struct frame_inner_process inner_process;
        struct frame_about about;
        struct frame_cgroup cgroup;
        struct frame_request request;
        struct frame_warning warning;
        struct frame_peaks peaks;
        struct frame_sample sample;
        struct frame_memo memo;
        struct frame_stack stack;
        struct frame_task task;
        struct frame_command command;
        struct frame_stall stall;
        struct frame_throttled throttled;
    };
    const char *rest;
    size_t rest_size;
    char *texts[3]; /* valid UTF-8, for the kinds whose rest is text */
    int64_t now_ms;
    struct process *subject; /* set inside FRAME_ABOUT; otherwise it is about the stream's own */
};

enum { FUTURE_MAX_MS = 1000 };

static inline struct process *subject_of(const struct decoder *decoder, const struct frame *frame)
{
    return frame->subject ? frame->subject : decoder->stream->process;
}

/* A time in the life of the process so far. */
static inline int64_t time_in_life_ms(const struct decoder *decoder, const struct frame *frame,
                                      int64_t time_ns)
{
    return clamp_i64(model_timeline_ms(decoder->model, time_ns),
                     subject_of(decoder, frame)->life.start_ms, frame->now_ms + FUTURE_MAX_MS);
}

/* Counts a loss, for the stream's job if there is one. */
void decoder_lose(const struct decoder *decoder, enum loss kind, uint64_t count);

/* Sets the decoder's error, counts it, and returns -code. */
int refuse(struct decoder *decoder, int code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Spreads the values over their fields. Those in `unsigned_fields` must not be negative. */
static inline int unpack_values(struct decoder *decoder, const struct frame *frame,
                                uint64_t present, unsigned fields, uint64_t unsigned_fields,
                                int64_t *values)
{
    const char *rest = frame->rest;
    size_t left = present >> fields ? 0 : frame->rest_size;
    uint64_t negative = 0;
    for (; present && left >= sizeof *values; left -= sizeof *values) {
        unsigned field = take_bit(&present);
        int64_t value;
        memcpy(&value, rest, sizeof value);
        rest += sizeof value;
        values[field] = value;
        negative |= (uint64_t)value >> 63U << field;
    }
    if (present || left)
        return refuse(decoder, EPROTO, "the values of a frame of type %u do not match its mask",
                      frame->header.type);
    if (negative & unsigned_fields)
        return refuse(decoder, EPROTO, "field %d of a frame of type %u is negative",
                      __builtin_ctzll(negative & unsigned_fields), frame->header.type);
    return 0;
}

/* Returns as decode_frames does. The frame's size has been checked. */
typedef int frame_decoder(struct decoder *decoder, const struct frame *frame);

frame_decoder decode_busy, decode_cgroup, decode_definition, decode_event, decode_exit, decode_mark,
    decode_request, decode_warning, decode_notice, decode_peaks, decode_phase, decode_process,
    decode_span, decode_usage, decode_memo, decode_sample, decode_stack, decode_task,
    decode_command, decode_stall, decode_throttled, decode_trace, decode_slice, decode_amount,
    decode_place, decode_event_end;

#endif
