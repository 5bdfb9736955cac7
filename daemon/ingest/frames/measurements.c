/* Checks each kind of definition and measurement, and records it. */
#include <stdlib.h>

#include "common/alloc.h"
#include "common/text.h"
#include "daemon/ingest/frames/frames.h"
#include "daemon/model/jobs/joining/join.h"
#include "daemon/model/jobs/recording/busy.h"
#include "daemon/model/jobs/recording/mixture.h"
#include "daemon/model/jobs/recording/record.h"
#include "daemon/model/jobs/recording/watermark.h"

enum {
    BUSY_MAX_THREADS = 1 << 20,
    MAX_SIGNAL = 64,
};

int decode_definition(struct decoder *decoder, const struct frame *frame)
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

    const char *name = frame->texts[0];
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
    return 0;
}

int decode_usage(struct decoder *decoder, const struct frame *frame)
{
    struct usage_sample sample = {.time_ms = time_in_life_ms(decoder, frame, frame->usage.time_ns)};
    usage_clear(sample.value);
    /* The values of metrics that are newer than this daemon come last, and are cut off. */
    struct frame known = *frame;
    if (frame->rest_size == (size_t)__builtin_popcountll(frame->usage.present) * sizeof(int64_t)) {
        known.usage.present &= BIT(USAGE_FIELDS) - 1;
        known.rest_size = (size_t)__builtin_popcountll(known.usage.present) * sizeof(int64_t);
    }
    int status =
        unpack_values(decoder, &known, known.usage.present, USAGE_FIELDS, UINT64_MAX, sample.value);
    if (status == 0 && decoder->stream->is_observer && !frame->subject)
        record_tree_usage(decoder->stream, &sample);
    else if (status == 0)
        record_usage(subject_of(decoder, frame), &sample);
    if (status == 0 && !decoder->stream->is_observer)
        mixture_note_usage(decoder->stream->process, &sample);
    return status;
}

int decode_phase(struct decoder *decoder, const struct frame *frame)
{
    const struct frame_phase *phase = &frame->phase;
    int64_t time_ms = time_in_life_ms(decoder, frame, phase->time_ns);
    struct reading at = {time_ms * NS_PER_MS + (phase->time_ns % NS_PER_MS + NS_PER_MS) % NS_PER_MS,
                         max_i64(phase->cpu_ns, UNMEASURED),
                         {0}};
    for (size_t i = 0; i < MEMORY_FIELDS; i++)
        at.memory_kb[i] = max_i64(phase->memory_kb[i], UNMEASURED);
    record_phase(decoder->stream, phase->ordinal, frame->texts[0], &at);
    return 0;
}

int decode_mark(struct decoder *decoder, const struct frame *frame)
{
    record_mark(decoder->stream->process, frame->texts[0],
                time_in_life_ms(decoder, frame, frame->mark.time_ns));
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

int decode_busy(struct decoder *decoder, const struct frame *frame)
{
    const struct frame_busy *busy = &frame->busy;
    struct bin *bins = alloc_copy(frame->rest, frame->rest_size);
    struct bin_run run = {
        .bin_ms = busy->bin_ms, .count = frame->rest_size / sizeof *bins, .bins = bins};
    int status = check_busy(decoder, frame, &run);
    run.start_ms = wrapping_add(busy->start_ms, decoder->model->offset_ms);
    if (status == 0 && frame->subject) {
        record_process_busy(frame->subject, (enum frame_source)busy->source, &run);
    } else if (status == 0) {
        struct thread *thread =
            busy->thread == FRAME_NO_THREAD ? NULL : record_thread(decoder->stream, busy->thread);
        job_advance(decoder->stream->process->job);
        record_busy(decoder->stream, (enum frame_source)busy->source, thread, run);
    }
    free(bins);
    return status;
}

int decode_exit(struct decoder *decoder, const struct frame *frame)
{
    const struct frame_exit *exit = &frame->exit;
    if (exit->signal < 0 || exit->signal > MAX_SIGNAL || exit->exit_code < EXIT_UNWATCHED ||
        exit->exit_code > UINT8_MAX)
        return refuse(decoder, EPROTO, "EXIT with an impossible code or signal");
    bool unwatched = exit->exit_code == EXIT_UNWATCHED;
    if (unwatched && (exit->signal || frame->subject || !decoder->stream->is_observer))
        return refuse(decoder, EPROTO, "EXIT with code -3 is an observer's own, and has no signal");
    bool has_code = unwatched || (!exit->signal && exit->exit_code >= 0);
    enum state unless_killed =
        exit->exit_code == EXIT_CAUSE_UNKNOWN ? STATE_VANISHED : STATE_FINISHED;
    decoder->ended = frame->subject;
    decoder->ending = (struct life){
        .state = exit->signal ? STATE_KILLED : unless_killed,
        .end_ms = time_in_life_ms(decoder, frame, wrapping_add(exit->time_ns, NS_PER_MS - 1)),
        .exit_code = has_code ? exit->exit_code : UNMEASURED,
        .signal = exit->signal,
    };
    return DECODED_EXIT;
}

int decode_process(struct decoder *decoder, const struct frame *frame)
{
    if (!decoder->stream->is_observer || frame->process.pid == 0 || frame->process.start_ticks == 0)
        return refuse(decoder, EPROTO, "PROCESS needs an observer, a pid and its start_ticks");
    struct frame_inner_process seen = {.process = frame->process};
    if (frame->header.type == FRAME_INNER_PROCESS)
        seen = frame->inner_process;
    model_observe(decoder->stream, &seen, frame->texts[0], frame->now_ms);
    return 0;
}

int decode_notice(struct decoder *decoder, const struct frame *frame)
{
    size_t topic_size = strnlen(frame->rest, frame->rest_size);
    if (topic_size == 0 || topic_size == frame->rest_size)
        return refuse(decoder, EPROTO, "NOTICE needs a topic, a NUL and a message");
    if (strcmp(frame->texts[0], NOTICE_OLD_DAEMON) != 0)
        model_set_notice(decoder->stream->process->job, frame->texts[0], frame->texts[1]);
    return 0;
}

int decode_cgroup(struct decoder *decoder, const struct frame *frame)
{
    record_cgroup(decoder->stream->process->job, &frame->cgroup, frame->now_ms);
    return 0;
}

int decode_request(struct decoder *decoder, const struct frame *frame)
{
    const struct frame_request *sent = &frame->request;
    int64_t deadline_ms =
        sent->deadline_ns ? model_timeline_ms(decoder->model, sent->deadline_ns) : 0;
    if (!frame->texts[0][0] || (sent->cpus | sent->memory_kb | sent->time_s) < 0 ||
        !timeline_holds(deadline_ms))
        return refuse(
            decoder, EPROTO,
            "REQUEST needs a job's id, no negative figure, and a deadline in CLOCK_MONOTONIC");
    struct job *job = decoder->stream->process->job;
    job_request_update(&job->request,
                       &(struct job_request){frame->texts[0], sent->cpus, sent->memory_kb,
                                             sent->time_s, deadline_ms});
    job->changed = true;
    return 0;
}

int decode_warning(struct decoder *decoder, const struct frame *frame)
{
    if (frame->warning.kind < WARNING_KINDS)
        record_warning(decoder->stream->process->job, (enum warning_kind)frame->warning.kind,
                       time_in_life_ms(decoder, frame, frame->warning.time_ns));
    return 0;
}

int decode_peaks(struct decoder *decoder, const struct frame *frame)
{
    struct job *job = decoder->stream->process->job;
    usage_raise_memory_peaks(&job->usage, frame->peaks.memory_kb);
    job->changed = true;
    return 0;
}

int decode_memo(struct decoder *decoder, const struct frame *frame)
{
    const char *fault = memo_fault(&frame->memo);
    if (fault)
        return refuse(decoder, EPROTO, "MEMO with %s", fault);
    size_t rows_size = memo_rows_bytes(&frame->memo);
    if (rows_size > frame->rest_size)
        return refuse(decoder, EPROTO, "MEMO has fewer rows than its top_count");
    const char *text = frame->rest + rows_size;
    size_t text_size = frame->rest_size - rows_size;
    size_t name_size = strnlen(text, text_size);
    if (name_size == text_size || name_size > FRAME_MAX_TEXT_BYTES ||
        text_size - name_size - 1 > FRAME_MAX_TEXT_BYTES)
        return refuse(decoder, EPROTO,
                      "MEMO needs a name, a NUL and a signature, of at most %d bytes each",
                      FRAME_MAX_TEXT_BYTES);
    char *name = text_clean(text, name_size);
    char *signature = text_clean(text + name_size + 1, text_size - name_size - 1);
    record_memo(decoder->stream, &frame->memo, frame->rest, name, signature);
    free(name);
    free(signature);
    return 0;
}
