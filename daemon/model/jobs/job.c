#include "daemon/model/jobs/job.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "daemon/model/calltree/calltree_merge.h"
#include "daemon/model/calltree/calltree_part.h"

/* Every program takes some CPU time to reach its first region. */
#define MIXTURE_LEAST_NS (50 * NS_PER_MS)

unsigned job_source(const struct job *job)
{
    if (job->overview)
        return job->overview->source;
    if (job->busy[SOURCE_AUTO] &&
        wrapping_subtract(job->mixture.plain_ns, job->mixture.owed_ns) >= MIXTURE_LEAST_NS)
        return SOURCE_AUTO;
    return job->has_regions || !job->busy[SOURCE_CPU] ? SOURCE_REGIONS : SOURCE_CPU;
}

enum frame_source process_source(const struct process *process)
{
    unsigned source = job_source(process->job);
    if (source != SOURCE_AUTO)
        return source;
    return process_has_regions(process) ? SOURCE_REGIONS : SOURCE_CPU;
}

int64_t job_busy_ns(const struct job *job)
{
    unsigned source = job_source(job);
    uint64_t busy_ns = source == SOURCE_AUTO
                           ? job->busy_ns[SOURCE_REGIONS] + (uint64_t)job->mixture.plain_ns
                           : job->busy_ns[source];
    /* An amendment may have taken the sum below zero. */
    return job->busy[source] ? max_i64((int64_t)busy_ns, 0) : UNMEASURED;
}

int64_t process_busy_ns(const struct process *process)
{
    enum frame_source source = process_source(process);
    uint64_t busy_ns = process->busy_ns[source];
    if (process->folded && job_source(process->job) == SOURCE_AUTO)
        busy_ns = process->busy_ns[SOURCE_REGIONS] + process->busy_ns[SOURCE_CPU];
    return process->busy[source] || busy_ns ? max_i64((int64_t)busy_ns, 0) : UNMEASURED;
}

int64_t job_cpu_ns(const struct job *job)
{
    /* Events are newer than usage by up to a second, which matters when a job is killed. */
    int64_t sum_ns = UNMEASURED;
    for (size_t i = 0; i < job->process_count; i++)
        sum_ns = measured_add(sum_ns, process_cpu_ns(job->processes[i]));
    return max_i64(sum_ns, usage_cpu_ns(job->usage.peak));
}

int64_t job_until(const struct job *job, const struct life *life, int64_t now_ms)
{
    if (life->state != STATE_RUNNING)
        return life->end_ms;
    return job->overview ? job->overview->seen_ms : now_ms;
}

int64_t job_wall_ms(const struct job *job, int64_t now_ms)
{
    return max_i64(job_until(job, &job->info.life, now_ms) - job->info.life.start_ms, 0);
}

struct who process_who(const struct process *process)
{
    const struct job *job = process->job;
    return (struct who){process->pid, process->rank, job->is_among_nodes ? job->info.host : NULL};
}

struct job *job_create(struct model *model)
{
    struct job *job = alloc_zeroed(1, sizeof *job);
    job->model = model;
    job->info.life.exit_code = UNMEASURED;
    job->cgroup = (struct cgroup){UNMEASURED, UNMEASURED, UNMEASURED};
    job->throttled_ns = UNMEASURED;
    usage_init(&job->usage, USAGE_JOB_SAMPLES);
    return job;
}

struct process *job_add_process(struct job *job)
{
    struct process *process = process_create();
    process->job = job;
    process->model = job->model;
    process->index = job->next_process_index++;
    job->processes = alloc_grow(job->processes, job->process_count, sizeof(struct process *));
    job->processes[job->process_count++] = process;
    return process;
}

static int compare_index(const void *key, const void *element)
{
    return COMPARE(*(const uint64_t *)key, (*(struct process *const *)element)->index);
}

size_t job_find_process(const struct job *job, uint64_t index)
{
    if (job->process_count == 0)
        return 0;
    struct process **found = bsearch(&index, job->processes, job->process_count,
                                     sizeof(struct process *), compare_index);
    return found ? (size_t)(found - job->processes) : job->process_count;
}

struct events *job_find_table(const struct job *job, int64_t key)
{
    size_t place = job_find_process(job, (uint64_t)(key < 0 ? ~key : key));
    return place < job->process_count ? job_table(job, 2 * place + (key < 0)) : NULL;
}

struct process *job_process_with_pid(const struct job *job, struct scoped_pid pid)
{
    for (size_t i = job->process_count; pid.pid && i-- > 0;) {
        struct process *process = job->processes[i];
        bool is_it = process->pid == pid.pid && process->scopes.of_pid == pid.pid_namespace;
        for (size_t a = 0; a < PROCESS_ALIASES; a++)
            is_it |= memcmp(&process->scopes.aliases[a], &pid, sizeof pid) == 0;
        if (is_it)
            return process;
    }
    return NULL;
}

static void list_series(struct bytes *list, struct series *series)
{
    if (series)
        bytes_append(list, &series, sizeof(struct series *));
}

static void list_regions(struct bytes *list, const struct region_bins *bins)
{
    for (size_t i = 0; i < bins->count; i++)
        list_series(list, bins->list[i].busy);
}

struct series **job_list_series(const struct job *job)
{
    struct bytes list = {0};
    for (size_t source = 0; source <= SOURCE_AUTO; source++)
        list_series(&list, job->busy[source]);
    list_regions(&list, &job->region_bins);
    for (size_t p = 0; p < job->process_count; p++) {
        const struct process *process = job->processes[p];
        for (size_t source = 0; source < SOURCE_COUNT; source++)
            list_series(&list, process->busy[source]);
        list_regions(&list, &process->region_bins);
        for (size_t s = 0; s < process->stream_count; s++)
            for (size_t t = 0; t < process->streams[s]->thread_count; t++)
                list_series(&list, process->streams[s]->threads[t].busy);
    }
    bytes_append(&list, &(struct series *){NULL}, sizeof(struct series *));
    return (struct series **)list.data;
}

void job_remove_process(struct job *job, size_t place)
{
    process_destroy(job->processes[place]);
    job->process_count--;
    memmove(job->processes + place, job->processes + place + 1,
            (job->process_count - place) * sizeof(struct process *));
}

/* Each process that is saved follows its index plus one; 0 ends the list. */
static void save_processes(void *part, struct saving *saving)
{
    struct job *job = part;
    bytes_put_blob(saving->out, job->removed_processes.data, job->removed_processes.size);
    bytes_free(&job->removed_processes);
    for (size_t i = 0; i < job->process_count; i++) {
        pace_give_way(saving->pace);
        struct process *process = job->processes[i];
        if (saving->is_kept && saving->out->size > saving->most_bytes)
            break;
        if (saving->scope != SAVE_CHANGES || process->changed) {
            bytes_put(saving->out, process->index + 1);
            parts_save(process, process_parts, saving);
            process->changed = false;
        }
    }
    bytes_put(saving->out, 0);
    bytes_put(saving->out, job->next_process_index);
}

void job_load_processes(struct job *job, struct loading *loading,
                        void (*load)(struct process *process, struct loading *loading))
{
    struct reader *in = loading->in;
    for (struct reader removed = reader_blob(in); reader_more(&removed);) {
        size_t place = job_find_process(job, reader_get(&removed));
        if (place < job->process_count)
            job_remove_process(job, place);
    }
    for (uint64_t next = 0; (next = reader_get(in)) != 0;) {
        size_t count = job->process_count, place = job_find_process(job, next - 1);
        bool follows = count == 0 || next - 1 > job->processes[count - 1]->index;
        if (!follows && (place == count || loading->is_kept))
            reader_fail(in);
        if (!loading_spend(loading, sizeof(struct process)))
            return;
        if (place == count) {
            job->next_process_index = next - 1;
            job_add_process(job);
        }
        load(job->processes[place], loading);
    }
    job->next_process_index = reader_get(in);
}

static void load_process(struct process *process, struct loading *loading)
{
    parts_load(process, process_parts, loading);
}

static void load_processes(void *part, struct loading *loading)
{
    job_load_processes(part, loading, load_process);
}

static void merge_processes(void *part, void *other)
{
    struct job *job = part;
    const struct job *node = other;
    for (size_t i = 0; i < node->process_count; i++) {
        job->processes = alloc_grow(job->processes, job->process_count, sizeof(struct process *));
        job->processes[job->process_count++] = node->processes[i];
    }
    job->next_process_index += node->next_process_index;
}

static void free_processes(void *part)
{
    struct job *job = part;
    for (size_t i = 0; job->node_count == 0 && i < job->process_count; i++)
        process_destroy(job->processes[i]);
    free(job->processes);
    bytes_free(&job->removed_processes);
}

#define JOB(member) FIELD(struct job, member)
#define CGROUP(member) FIELD(struct cgroup, member)
#define AT(member) offsetof(struct job, member)

static const struct field figures[] = {JOB(forked),
                                       JOB(has_regions),
                                       JOB(ready_ms),
                                       JOB(late_ns),
                                       JOB(names),
                                       JOB(whole_events),
                                       FIELD_EACH(struct job, busy_ns),
                                       {0}};

static const struct field span_fields[] = {JOB(held_spans), {0}};

static const struct field alone_fields[] = {JOB(alone), JOB(family), {0}};

static void save_alone(void *job, struct saving *saving)
{
    if (saving->scope != SAVE_CHANGES && ((struct job *)job)->alone)
        fields_save(job, alone_fields, saving->out);
}

static const struct field mixture_fields[] = {JOB(mixture.plain_ns), JOB(mixture.owed_ns), {0}};

static void save_mixture(void *part, struct saving *saving)
{
    const struct job *job = part;
    if (job->mixture.plain_ns || job->mixture.owed_ns ||
        (saving->scope == SAVE_CHANGES && job->busy[SOURCE_AUTO]))
        fields_save(job, mixture_fields, saving->out);
}

/* Plus one, so that only what was not measured is left out. */
static void save_throttled(void *part, struct saving *saving)
{
    bytes_put(saving->out, (uint64_t) * (int64_t *)part + 1);
}

static void load_throttled(void *part, struct loading *loading)
{
    *(int64_t *)part = (int64_t)(reader_get(loading->in) - 1);
}

static const struct field cgroup_fields[] = {
    CGROUP(limit_kb), CGROUP(used_kb), CGROUP(oom_kills), {0}};

static void merge_figures(void *part, void *other)
{
    struct job *job = part;
    const struct job *node = other;
    job->has_regions |= node->has_regions;
    job->ready_ms = max_i64(job->ready_ms, node->ready_ms);
    job->late_ns += node->late_ns;
    job->throttled_ns = measured_add(job->throttled_ns, node->throttled_ns);
    for (size_t source = 0; source < SOURCE_COUNT; source++)
        job->busy_ns[source] += node->busy_ns[source];
    /* Here, because merging a tree builds on its section. */
    calltree_merge(&job->calltree, &node->calltree, NO_PACE);
    calltree_merge(&job->paths, &node->paths, NO_PACE);
}

/* A limit holds for one node, so only the kills add up. */
static void merge_cgroup(void *part, void *other)
{
    struct cgroup *cgroup = part;
    cgroup->oom_kills = measured_add(cgroup->oom_kills, ((struct cgroup *)other)->oom_kills);
}

const struct part_row job_parts[] = {
    {'l', &life_part, AT(info.life)},
    {'f', &(const struct part){.version = 1, .fields = figures, .merge = merge_figures}, 0},
    {'i', &(const struct part){.version = 1, .save = save_alone, .fields = alone_fields}, 0},
    {'r', &job_series_part, AT(busy[SOURCE_REGIONS])},
    {'c', &job_series_part, AT(busy[SOURCE_CPU])},
    {'b', &job_series_part, AT(busy[SOURCE_AUTO])},
    {'B', &(const struct part){.version = 1, .save = save_mixture, .fields = mixture_fields}, 0},
    {'u', &usage_part, AT(usage)},
    {'a', &annotations_part, AT(annotations)},
    {'d', &diagnostics_part, AT(diagnostics)},
    {'L', &losses_part, AT(losses)},
    {'g', &(const struct part){.version = 1, .fields = cgroup_fields, .merge = merge_cgroup},
     AT(cgroup)},
    {'T', &(const struct part){.version = 1, .save = save_throttled, .load = load_throttled},
     AT(throttled_ns)},
    {'q', &job_request_part, AT(request)},
    {'e', &clues_part, AT(clues)},
    {'t', &calltree_part, AT(calltree)},
    {'P', &calltree_part, AT(paths)},
    {'R', &job_region_bins_part, AT(region_bins)},
    {'w', &places_part, AT(places)},
    {'S', &(const struct part){.version = 1, .is_history_only = true, .fields = span_fields}, 0},
    {'s', &sightings_part, AT(sightings)},
    {'m', &memos_part, AT(memos)},
    {'o', &overview_part, AT(overview)},
    {'p',
     &(const struct part){.version = 1,
                          .save = save_processes,
                          .load = load_processes,
                          .merge = merge_processes,
                          .free = free_processes},
     0},
    {0},
};

void job_save(struct job *job, enum save_scope scope, struct bytes *out)
{
    job_save_paced(job, scope, NO_PACE, out);
}

void job_save_paced(struct job *job, enum save_scope scope, struct pace pace, struct bytes *out)
{
    struct saving saving = {.scope = scope, .pace = pace, .out = out};
    parts_save(job, job_parts, &saving);
    job->changed = job->urgent = false;
}

int job_load(struct job *job, struct reader in)
{
    return job_load_sections(job, &(struct loading){.in = &in});
}

static bool life_has_times(const struct life *life)
{
    return timeline_holds(life->start_ms) && timeline_holds(life->end_ms);
}

bool job_is_whole(const struct job *job)
{
    bool whole = timeline_holds(job->ready_ms) && life_has_times(&job->info.life);
    for (size_t i = 0; i < job->process_count; i++)
        whole &= job->processes[i]->name && life_has_times(&job->processes[i]->life) &&
                 timeline_holds(job->processes[i]->stalled_ms) &&
                 timeline_holds(job->processes[i]->resumed_ms);
    return whole;
}

int job_load_sections(struct job *job, struct loading *loading)
{
    parts_load(job, job_parts, loading);
    if (loading->in->failed || reader_more(loading->in))
        return -EBADMSG;
    if (loading->skipped > 0)
        diagnostics_set(&job->diagnostics, "format",
                        "a newer Millimon stored parts of this job that this one cannot show");
    return 0;
}

void job_destroy(struct job *job)
{
    parts_free(job, job_parts);
    if (job->node_count == 0)
        job_info_free(&job->info);
    for (size_t source = 0; source <= SOURCE_AUTO; source++)
        series_destroy(job->unsaved_busy[source]);
    free(job->nodes);
    free(job->stored);
    free(job);
}

void job_info_free(struct job_info *info)
{
    free(info->name);
    free(info->user);
    free(info->host);
    free(info->key);
}
