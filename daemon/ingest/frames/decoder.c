#include "daemon/ingest/frames/decoder.h"

#include <stdlib.h>

#include "common/text.h"
#include "daemon/model/jobs/joining/farewells.h"
#include "daemon/model/jobs/joining/join.h"
#include "daemon/model/jobs/recording/record.h"

static int decode_hello(struct decoder *decoder, const struct frame *frame)
{
    if (decoder->greeted)
        return refuse(decoder, EPROTO, "a second HELLO");
    struct introduction who = {
        .uid = decoder->uid,
        .peer_pid = decoder->peer_pid,
        .user = decoder->user,
        .hello = &frame->hello,
        .job_name = frame->texts[0],
        .job_key = frame->texts[1],
        .process_name = frame->texts[2],
    };
    if (frame->hello.flags & HELLO_WITH_IDENTITY) {
        reader_copy(decoder->input, &who.identity, sizeof who.identity);
        if (who.identity.header.type != FRAME_IDENTITY ||
            who.identity.header.size != sizeof who.identity)
            return refuse(decoder, EPROTO, "a HELLO with flag 9 needs an IDENTITY right after it");
    }
    if (decoder->is_excess) {
        model_refuse(decoder->model, &who, LOSS_connections_refused, frame->now_ms);
        return refuse(decoder, EUSERS, TOO_MANY_CONNECTIONS);
    }
    decoder->sequence = farewells_sequence(decoder->model, who.uid, frame->hello.id);
    int status = decoder->sequence
                     ? -ESRCH
                     : model_join(decoder->model, &who, frame->now_ms, &decoder->stream);
    if (status == -ESRCH)
        return refuse(decoder, EPERM, "the process of this stream has ended");
    if (status < 0)
        return refuse(decoder, EUSERS,
                      "too many processes; see --max-processes and --max-processes-per-user");
    decoder->greeted = true;
    decoder->sequence = decoder->stream->sequence;
    return DECODED_HELLO;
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

static frame_decoder decode_about;

enum { TEXT = FRAME_MAX_TEXT_BYTES, ANY = FRAME_MAX_BYTES };

static const struct kind {
    const char *name;
    size_t fixed_size, most_rest;
    frame_decoder *decode;
    size_t texts; /* that make up the rest, parted by NULs */
} kinds[] = {
    [FRAME_HELLO] = {"HELLO", sizeof(struct frame_hello), ANY, decode_hello, 3},
    [FRAME_SEGMENT] = {"SEGMENT", sizeof(struct frame_segment), 0, decode_segment, 0},
    [FRAME_RESUME] = {"RESUME", sizeof(struct frame_resume), 0, decode_resume, 0},
    [FRAME_FLUSH] = {"FLUSH", sizeof(struct frame_flush), 0, decode_flush, 0},
    [FRAME_REGION] = {"REGION", sizeof(struct frame_define), TEXT, decode_definition, 1},
    [FRAME_STAT] = {"STAT", sizeof(struct frame_define), TEXT, decode_definition, 1},
    [FRAME_THREAD] = {"THREAD", sizeof(struct frame_define), TEXT, decode_definition, 1},
    [FRAME_EVENT] = {"EVENT", sizeof(struct frame_event), ANY, decode_event, 0},
    [FRAME_USAGE] = {"USAGE", sizeof(struct frame_usage), ANY, decode_usage, 0},
    [FRAME_METRICS] = {"METRICS", sizeof(struct frame_usage), ANY, decode_usage, 0},
    [FRAME_PHASE] = {"PHASE", sizeof(struct frame_phase), TEXT, decode_phase, 1},
    [FRAME_MARK] = {"MARK", sizeof(struct frame_mark), TEXT, decode_mark, 1},
    [FRAME_BUSY] = {"BUSY", sizeof(struct frame_busy), ANY, decode_busy, 0},
    [FRAME_SPAN] = {"SPAN", sizeof(struct frame_span), 0, decode_span, 0},
    [FRAME_TRACE] = {"TRACE", sizeof(struct frame_trace), 2 * UINT8_MAX, decode_trace, 0},
    [FRAME_SLICE] = {"SLICE", sizeof(struct frame_slice), 0, decode_slice, 0},
    [FRAME_AMOUNT] = {"AMOUNT", sizeof(struct frame_amount), 0, decode_amount, 0},
    [FRAME_PLACE] = {"PLACE", sizeof(struct frame_place), ANY, decode_place, 3},
    [FRAME_EVENT_END] = {"EVENT_END", sizeof(struct frame_event_end), ANY, decode_event_end, 0},
    [FRAME_EXIT] = {"EXIT", sizeof(struct frame_exit), 0, decode_exit, 0},
    [FRAME_SAMPLE] = {"SAMPLE", sizeof(struct frame_sample), ANY, decode_sample, 0},
    [FRAME_MEMO] = {"MEMO", sizeof(struct frame_memo), ANY, decode_memo, 0},
    [FRAME_PROCESS] = {"PROCESS", sizeof(struct frame_process), TEXT, decode_process, 1},
    [FRAME_INNER_PROCESS] = {"INNER_PROCESS", sizeof(struct frame_inner_process), TEXT,
                             decode_process, 1},
    [FRAME_ABOUT] = {"ABOUT", sizeof(struct frame_about), ANY, decode_about, 0},
    [FRAME_ABOUT_METRICS] = {"ABOUT_METRICS", sizeof(struct frame_about), ANY, decode_about, 0},
    [FRAME_NOTICE] = {"NOTICE", sizeof(struct frame_notice), TEXT, decode_notice, 2},
    [FRAME_CGROUP] = {"CGROUP", sizeof(struct frame_cgroup), 0, decode_cgroup, 0},
    [FRAME_REQUEST] = {"REQUEST", sizeof(struct frame_request), TEXT, decode_request, 1},
    [FRAME_WARNING] = {"WARNING", sizeof(struct frame_warning), 0, decode_warning, 0},
    [FRAME_PEAKS] = {"PEAKS", sizeof(struct frame_peaks), 0, decode_peaks, 0},
    [FRAME_STACK] = {"STACK", sizeof(struct frame_stack), ANY, decode_stack, 0},
    [FRAME_TASK] = {"TASK", sizeof(struct frame_task), TEXT, decode_task, 1},
    [FRAME_COMMAND] = {"COMMAND", sizeof(struct frame_command), FRAME_MAX_COMMAND_BYTES,
                       decode_command, 0},
    [FRAME_STALL] = {"STALL", sizeof(struct frame_stall), 0, decode_stall, 0},
    [FRAME_THROTTLED] = {"THROTTLED", sizeof(struct frame_throttled), 0, decode_throttled, 0},
};

/* Only the magic and the version are sure to stand where this daemon expects them. */
static int check_greeting(struct decoder *decoder, const struct frame_header *header,
                          const uint8_t *data)
{
    uint32_t words[2] = {0};
    if (header->size >= sizeof *header + sizeof words)
        memcpy(words, data + sizeof *header, sizeof words);
    if ((header->type != FRAME_HELLO && header->type != FRAME_BENCHMARK) ||
        words[0] != FRAME_MAGIC || words[1] == 0)
        return refuse(decoder, EPROTO,
                      "the first frame must be a HELLO with Millimon's magic number and a version");
    if (words[1] > FRAME_VERSION)
        return refuse(decoder, EPROTONOSUPPORT,
                      "protocol version %u is newer than this daemon's, %d; upgrade millimond",
                      words[1], FRAME_VERSION);
    return 0;
}

static const struct kind *kind_of(uint16_t type)
{
    return type < sizeof kinds / sizeof kinds[0] && kinds[type].decode ? &kinds[type] : NULL;
}

/* Returns the size of the longest. The last takes all that is left. */
static size_t split_texts(struct frame *frame, size_t count)
{
    size_t longest = 0;
    for (size_t i = 0, at = 0; i < count; i++) {
        size_t left = frame->rest_size - at;
        size_t size = i + 1 < count ? strnlen(frame->rest + at, left) : left;
        frame->texts[i] = text_clean(frame->rest + at, size);
        longest = size > longest ? size : longest;
        at += size + (size < left);
    }
    return longest;
}

static int decode_frame(struct decoder *decoder, const struct frame_header *header,
                        const uint8_t *data, struct process *subject, int64_t now_ms)
{
    const struct kind *kind = kind_of(header->type);
    if (!kind) {
        decoder_lose(decoder, LOSS_frames_unknown, 1);
        return 0;
    }
    if (header->size < kind->fixed_size || header->size - kind->fixed_size > kind->most_rest)
        return refuse(
            decoder, EPROTO, "a %s frame of %u bytes; %zu to %zu are accepted", kind->name,
            header->size, kind->fixed_size,
            (size_t)min_i64((int64_t)(kind->fixed_size + kind->most_rest), FRAME_MAX_BYTES));
    struct frame frame = {.rest = (const char *)data + kind->fixed_size,
                          .rest_size = header->size - kind->fixed_size,
                          .now_ms = now_ms,
                          .subject = subject};
    memcpy(&frame, data, kind->fixed_size);
    size_t longest = split_texts(&frame, kind->texts);
    int status = longest <= FRAME_MAX_TEXT_BYTES
                     ? kind->decode(decoder, &frame)
                     : refuse(decoder, EPROTO, "a name of %zu bytes in %s; the limit is %d",
                              longest, kind->name, FRAME_MAX_TEXT_BYTES);
    for (size_t i = 0; i < kind->texts; i++)
        free(frame.texts[i]);
    return status;
}

static int decode_about(struct decoder *decoder, const struct frame *frame)
{
    struct frame_header inner = {0};
    if (frame->rest_size >= sizeof inner)
        memcpy(&inner, frame->rest, sizeof inner);
    if (!decoder->stream->is_observer || inner.size != frame->rest_size ||
        (inner.type != FRAME_USAGE && inner.type != FRAME_METRICS && inner.type != FRAME_BUSY &&
         inner.type != FRAME_EXIT))
        return refuse(decoder, EPROTO,
                      "ABOUT needs an observer, and one whole USAGE, BUSY or EXIT frame");
    struct process *subject =
        model_observed(decoder->stream, frame->about.pid, frame->about.start_ticks);
    /* An EXIT can still tell why a process that its own library saw vanish did so. */
    if (!subject || (inner.type == FRAME_EXIT ? subject == decoder->stream->process
                                              : subject->life.state != STATE_RUNNING))
        return 0;
    return decode_frame(decoder, &inner, (const uint8_t *)frame->rest, subject, frame->now_ms);
}

static int decode_part(struct decoder *decoder, const struct frame_header *header,
                       const uint8_t *data)
{
    if (!kind_of(header->type) &&
        (header->type < FRAME_BENCHMARK || header->type > FRAME_FAILURE)) {
        decoder_lose(decoder, LOSS_frames_unknown, 1);
        return 0;
    }
    struct reader in = decoder->part = reader_of(data, header->size);
    struct benchmark_part part;
    const char *fault = benchmark_read(&decoder->benchmark, &in, &part);
    return fault ? refuse(decoder, EPROTO, "a bad benchmark result: %s", fault) : DECODED_PART;
}

static int decode_once(struct decoder *decoder, const struct frame_header *header,
                       const uint8_t *data, int64_t now_ms)
{
    struct stream *stream = decoder->stream;
    if (!decoder->greeted) {
        if (decoder->benchmark.begun)
            return decode_part(decoder, header, data);
        int status = check_greeting(decoder, header, data);
        if (status == 0 && header->type == FRAME_BENCHMARK)
            return decoder->is_excess ? refuse(decoder, EUSERS, TOO_MANY_CONNECTIONS)
                                      : decode_part(decoder, header, data);
        return status < 0 ? status : decode_frame(decoder, header, data, NULL, now_ms);
    }
    if (!stream)
        return header->type == FRAME_FLUSH ? decode_frame(decoder, header, data, NULL, now_ms) : 0;
    if (!(header->flags & FRAME_NUMBERED))
        return decode_frame(decoder, header, data, NULL, now_ms);
    if (decoder->sequence++ < stream->sequence)
        return 0;
    /* A bad frame takes its number too, or a client that resends would never get past it. */
    stream->sequence++;
    stream->events += header->type == FRAME_EVENT;
    process_touch(stream->process);
    return decode_frame(decoder, header, data, NULL, now_ms);
}

/* A HELLO is decoded together with its IDENTITY. */
static bool has_arrived(const struct frame_header *header, const struct reader *in)
{
    size_t held = (size_t)(in->end - in->at);
    struct frame_hello hello;
    if (header->size > held || header->type != FRAME_HELLO || header->size < sizeof hello)
        return header->size <= held;
    memcpy(&hello, in->at, sizeof hello);
    return hello.version != FRAME_VERSION || !(hello.flags & HELLO_WITH_IDENTITY) ||
           header->size + sizeof(struct frame_identity) <= held;
}

int decode_frames(struct decoder *decoder, struct reader *in, int64_t now_ms)
{
    struct frame_header header;
    int status = DECODED_ALL;
    decoder->input = in;
    while (status == DECODED_ALL && (size_t)(in->end - in->at) >= sizeof header) {
        memcpy(&header, in->at, sizeof header);
        if (header.size < sizeof header)
            return refuse(decoder, EPROTO, "a frame of %u bytes is shorter than its header",
                          header.size);
        if (header.size > FRAME_MAX_BYTES)
            return refuse(decoder, EMSGSIZE, "a frame of %u bytes; the limit is %d", header.size,
                          FRAME_MAX_BYTES);
        if (!has_arrived(&header, in))
            break;
        in->at += header.size;
        status = decode_once(decoder, &header, in->at - header.size, now_ms);
    }
    return status;
}
