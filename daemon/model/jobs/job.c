#include "daemon/model/jobs/job.h"

#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "daemon/model/jobs/watermark.h"

const char *state_name(enum state state)
{
    static const char *const names[] = {"running", "finished", "vanished", "killed"};
    return names[state];
}

const char *stream_region_name(const struct stream *stream, size_t index)
{
    return index < stream->region_count && stream->regions[index].name ? stream->regions[index].name
                                                                       : OVERFLOW_NAME;
}

const struct stream *process_own_stream(const struct process *process)
{
    for (size_t i = process->stream_count; i-- > 0;)
        if (!process->streams[i]->is_observer)
            return process->streams[i];
    return NULL;
}

void process_refresh(const struct process *process, enum refresh_depth depth)
{
    for (size_t s = 0; s < process->stream_count; s++)
        if (process->streams[s]->refresh)
            process->streams[s]->refresh(process->streams[s], depth);
}

void job_refresh(struct job *job, enum refresh_depth depth)
{
    job_advance(job);
    for (size_t p = 0; job->running > 0 && p < job->process_count; p++)
        process_refresh(job->processes[p], depth);
}

enum frame_source job_source(const struct job *job)
{
    return job->has_regions || !job->busy[SOURCE_CPU] ? SOURCE_REGIONS : SOURCE_CPU;
}

int64_t process_cpu_ns(const struct process *process)
{
    /* An observer's events and phases carry the whole tree's time. */
    return process_own_stream(process) ? process->latest.cpu_ns : usage_cpu_ns(process->usage.peak);
}

int64_t job_cpu_ns(const struct job *job)
{
    /* Events are newer than usage by up to a second, which matters when a job is killed. */
    int64_t sum_ns = UNMEASURED;
    for (size_t i = 0; i < job->process_count; i++)
        if (process_cpu_ns(job->processes[i]) >= 0)
            sum_ns = wrapping_add(max_i64(sum_ns, 0), process_cpu_ns(job->processes[i]));
    return max_i64(sum_ns, usage_cpu_ns(job->usage.peak));
}

struct reading process_reading(const struct process *process, int64_t now_ms)
{
    struct reading reading = process->latest;
    reading.time_ns =
        (process->life.state == STATE_RUNNING ? now_ms : process->life.end_ms) * NS_PER_MS;
    return reading;
}

struct job *job_create(struct model *model)
{
    struct job *job = alloc_zeroed(1, sizeof *job);
    job->model = model;
    job->info.life.exit_code = UNMEASURED;
    job->cgroup = (struct cgroup){UNMEASURED, UNMEASURED, UNMEASURED};
    usage_init(&job->usage, USAGE_JOB_SAMPLES);
    return job;
}

struct process *job_add_process(struct job *job)
{
    struct process *process = alloc_zeroed(1, sizeof *process);
    process->job = job;
    process->index = job->next_process_index++;
    process->rank = -1;
    process->life.exit_code = UNMEASURED;
    process->latest =
        (struct reading){0, UNMEASURED, {UNMEASURED, UNMEASURED, UNMEASURED, UNMEASURED}};
    usage_init(&process->usage, USAGE_PROCESS_SAMPLES);
    job->processes = alloc_grow(job->processes, job->process_count, sizeof(struct process *));
    job->processes[job->process_count++] = process;
    return process;
}

struct stream *process_add_stream(struct process *process)
{
    struct stream *stream = alloc_zeroed(1, sizeof *stream);
    stream->model = process->job->model;
    stream->process = process;
    stream->renamed = true;
    process->streams = alloc_grow(process->streams, process->stream_count, sizeof(struct stream *));
    process->streams[process->stream_count++] = stream;
    return stream;
}

struct region *stream_region(struct stream *stream, size_t index)
{
    stream->regions =
        alloc_extend(stream->regions, &stream->region_count, index + 1, sizeof *stream->regions);
    return &stream->regions[index];
}

struct thread *stream_thread(struct stream *stream, size_t index)
{
    stream->threads =
        alloc_extend(stream->threads, &stream->thread_count, index + 1, sizeof *stream->threads);
    return &stream->threads[index];
}

void stream_truncate_regions(struct stream *stream, size_t count)
{
    if (count >= stream->region_count)
        return;
    struct region *kept = NULL;
    size_t held = stream->region_count;
    stream->region_count = 0;
    kept = alloc_extend(kept, &stream->region_count, count, sizeof *kept);
    for (size_t i = 0; i < held; i++) {
        if (i < count)
            kept[i] = stream->regions[i];
        else
            region_free(&stream->regions[i]);
    }
    free(stream->regions);
    stream->regions = kept;
}

size_t stream_drop_unused_regions(struct stream *stream)
{
    uint16_t moved[FRAME_MAX_REGIONS] = {0}; /* at first, whether a stack holds it */
    size_t held = stream->region_count;
    size_t count = 1; /* the overflow region stays where it is */
    for (size_t t = 0; t < stream->thread_count; t++)
        for (size_t i = 0; i < stream->threads[t].depth; i++)
            moved[stream->threads[t].stack[i] % FRAME_MAX_REGIONS] =
                stream->threads[t].stack[i] < held;
    moved[REGION_OVERFLOW] = REGION_OVERFLOW;
    for (size_t i = 1; i < held; i++) {
        struct region region = stream->regions[i];
        if (!moved[i] && region.totals.count == 0)
            continue;
        region.named = region.changed = region.histogram_changed = true;
        stream->regions[i] = stream->regions[count];
        stream->regions[count] = region;
        moved[i] = (uint16_t)count++;
    }
    for (size_t t = 0; t < stream->thread_count; t++)
        for (size_t i = 0; i < stream->threads[t].depth; i++)
            stream->threads[t].stack[i] = moved[stream->threads[t].stack[i] % FRAME_MAX_REGIONS];
    stream_truncate_regions(stream, count);
    return held - stream->region_count;
}

void stream_destroy(struct stream *stream)
{
    stream_stop_awaiting(stream);
    stream_truncate_regions(stream, 0);
    for (size_t i = 0; i < stream->thread_count; i++) {
        free(stream->threads[i].name);
        free(stream->threads[i].stack);
        series_destroy(stream->threads[i].busy);
    }
    free(stream->threads);
    free(stream);
}

static void process_destroy(struct process *process)
{
    for (size_t i = 0; i < process->stream_count; i++)
        stream_destroy(process->streams[i]);
    for (size_t i = 0; i < SOURCE_COUNT; i++)
        series_destroy(process->busy[i]);
    for (size_t i = 0; i < process->stat_count; i++)
        free(process->stat_names[i]);
    events_free(&process->events);
    phases_free(&process->phases);
    usage_free(&process->usage);
    free(process->streams);
    free(process->name);
    free(process);
}

static int compare_index(const void *key, const void *element)
{
    uint64_t wanted = *(const uint64_t *)key;
    uint64_t index = (*(struct process *const *)element)->index;
    return (wanted > index) - (wanted < index);
}

size_t job_find_process(const struct job *job, uint64_t index)
{
    if (job->process_count == 0)
        return 0;
    struct process **found = bsearch(&index, job->processes, job->process_count,
                                     sizeof(struct process *), compare_index);
    return found ? (size_t)(found - job->processes) : job->process_count;
}

void job_remove_process(struct job *job, size_t place)
{
    process_destroy(job->processes[place]);
    job->process_count--;
    memmove(job->processes + place, job->processes + place + 1,
            (job->process_count - place) * sizeof(struct process *));
}

void job_destroy(struct job *job)
{
    for (size_t i = 0; i < job->process_count; i++)
        process_destroy(job->processes[i]);
    for (size_t i = 0; i <= SOURCE_AUTO; i++)
        series_destroy(job->busy[i]);
    free(job->levels);
    usage_free(&job->usage);
    notes_free(&job->notes);
    notices_free(&job->notices);
    stacks_free(&job->stacks);
    memos_free(&job->memos);
    bytes_free(&job->removed_processes);
    job_info_free(&job->info);
    free(job->processes);
    free(job->keeper);
    free(job);
}

void job_info_copy(struct job_info *to, const struct job_info *from)
{
    *to = *from;
    to->name = alloc_text(from->name);
    to->user = alloc_text(from->user);
    to->host = alloc_text(from->host);
    to->key = from->key ? alloc_text(from->key) : NULL;
}

void job_info_free(struct job_info *info)
{
    free(info->name);
    free(info->user);
    free(info->host);
    free(info->key);
}
