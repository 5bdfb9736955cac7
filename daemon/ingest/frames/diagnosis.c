/* Checks and records the frames that tell where a job is: stacks, threads, commands and stalls. */
#include <stdlib.h>

#include "common/alloc.h"
#include "common/text.h"
#include "daemon/ingest/frames/frames.h"
#include "daemon/model/calltree/calltree_record.h"
#include "daemon/model/jobs/joining/join.h"

static int read_level(struct decoder *decoder, const char **at, const char *end,
                      struct calltree_level *level)
{
    const struct frame_call *call = &level->call;
    if ((size_t)(end - *at) < sizeof *call)
        return refuse(decoder, EPROTO, "a stack has fewer calls than its depth");
    memcpy(&level->call, *at, sizeof *call);
    *at += sizeof *call;
    if (call->function_bytes == 0 || call->function_bytes > FRAME_MAX_TEXT_BYTES ||
        call->file_bytes > FRAME_MAX_TEXT_BYTES || call->label_bytes > FRAME_MAX_TEXT_BYTES)
        return refuse(decoder, EPROTO,
                      "a call of a stack needs a function's name, and names of at most %d bytes",
                      FRAME_MAX_TEXT_BYTES);
    if (end - *at < call->function_bytes + call->file_bytes + call->label_bytes)
        return refuse(decoder, EPROTO, "the names of a call run past the end of its frame");
    if (call->line_offset > UINT16_MAX)
        return refuse(decoder, EPROTO, "a call with a line offset of %u; the limit is %d",
                      call->line_offset, UINT16_MAX);
    level->call.flags &= CALL_FLAGS;
    level->function = *at;
    level->file = level->function + call->function_bytes;
    level->label = level->file + call->file_bytes;
    *at = level->label + call->label_bytes;
    return 0;
}

/* The tree grows within the account of the job's user, and gives back what thinning frees. */
static void record_stack(struct job *job, const struct calltree_stack *stack)
{
    struct calltree *tree = &job->calltree;
    size_t cost = tree->cost + tree->weight_cost;
    struct calltree_limits limits = {job->model->limits.profile_nodes,
                                     cost + model_spare_names(job), job_pace(job)};
    job_lose(job, LOSS_samples_truncated, calltree_record(tree, stack, limits));
    size_t new_cost = tree->cost + tree->weight_cost;
    if (new_cost > cost)
        model_take_names(job, new_cost - cost);
    else if (new_cost < cost)
        model_return_names(job, cost - new_cost);
    job->changed = true;
}

/* Reads the calls from `at` to the end of the frame. */
static int read_levels(struct decoder *decoder, const struct frame *frame, const char *at,
                       uint32_t depth, uint32_t least, struct calltree_level *levels)
{
    const char *end = frame->rest + frame->rest_size;
    if (depth < least || depth > FRAME_MAX_CALLS)
        return refuse(decoder, EPROTO, "a stack with a depth of %u; %u to %d are accepted", depth,
                      least, FRAME_MAX_CALLS);
    for (uint32_t i = 0; i < depth; i++) {
        int status = read_level(decoder, &at, end, &levels[i]);
        if (status < 0)
            return status;
    }
    return at == end ? 0 : refuse(decoder, EPROTO, "a stack has bytes after its last call");
}

int decode_sample(struct decoder *decoder, const struct frame *frame)
{
    const struct frame_sample *sample = &frame->sample;
    if (sample->flags & SAMPLE_IS_REPEAT)
        return 0;
    const struct process *process = decoder->stream->process;
    bool is_call = sample->flags & SAMPLE_IS_CALL;
    struct calltree_level levels[FRAME_MAX_CALLS];
    struct calltree_weight weight = {.last_s = calltree_second(frame->now_ms),
                                     .process = (uint32_t)(process->index + 1),
                                     .kind = is_call ? WEIGHT_CALLS : WEIGHT_CPU,
                                     .amount = sample->weight};
    int status = read_levels(decoder, frame, frame->rest, sample->depth, 1 + is_call, levels);
    if (status == 0)
        record_stack(process->job,
                     &(struct calltree_stack){levels, sample->depth, &weight, weight.amount > 0});
    return status;
}

/* NULL past a limit. */
static struct kernel_task *find_task(struct process *process, uint32_t tid)
{
    struct tasks *tasks = &process->tasks;
    struct kernel_task *task = tasks_find(tasks, tid);
    size_t count = tasks->count;
    if (!task && !(task = tasks_add(tasks, tid, model_spare_names(process->job) > 0)))
        job_lose(process->job, LOSS_names_refused, 1);
    model_take_names(process->job, tasks->count - count);
    return task;
}

static struct calltree_weight weigh(struct process *process, const struct frame_weight *sent,
                                    int64_t time_ms)
{
    struct kernel_task *task = process && sent->tid ? find_task(process, sent->tid) : NULL;
    if (task) {
        /* What one thread has allocated, another may free long after. */
        if (sent->kind < WEIGHT_ALLOCATED) {
            task->first_ms = task->last_ms ? min_i64(task->first_ms, time_ms) : time_ms;
            task->last_ms = max_i64(task->last_ms, time_ms);
        }
        count_add(&task->samples, sent->kind == WEIGHT_CPU ? sent->amount : 0);
        task->has_weights = task->changed = true;
        process_touch(process);
    }
    return (struct calltree_weight){.last_s = calltree_second(time_ms),
                                    .process = process ? (uint32_t)(process->index + 1) : 0,
                                    .thread = task ? (uint16_t)(task - process->tasks.list + 1) : 0,
                                    .kind = sent->kind & 0x7fU,
                                    .amount = sent->amount};
}

static uint32_t keep_trail(struct job *job, const struct calltree_stack *stack)
{
    struct trail trail = {0};
    char *names[TRAIL_MAX_FRAMES][2];
    for (; trail.count < stack->depth && trail.count < TRAIL_MAX_FRAMES; trail.count++) {
        const struct calltree_level *level = &stack->levels[stack->depth - 1 - trail.count];
        const struct frame_call *call = &level->call;
        char **name = names[trail.count];
        name[0] = call->label_bytes ? text_clean(level->label, call->label_bytes)
                                    : text_clean(level->function, call->function_bytes);
        name[1] = text_clean(level->file, call->file_bytes);
        trail.frames[trail.count] = (struct trail_frame){name[0], name[1], call->line, call->flags};
    }
    uint32_t number = sightings_add_stack(&job->sightings, &trail);
    for (size_t i = 0; i < trail.count; i++) {
        free(names[i][0]);
        free(names[i][1]);
    }
    return number;
}

int decode_stack(struct decoder *decoder, const struct frame *frame)
{
    const struct stream *stream = decoder->stream;
    struct job *job = stream->process->job;
    struct calltree_level levels[FRAME_MAX_CALLS];
    struct calltree_weight weights[FRAME_MAX_WEIGHTS];
    struct calltree_stack stack = {levels, frame->stack.depth, weights, 0};
    size_t weight_bytes = frame->stack.count * sizeof(struct frame_weight);
    if (frame->stack.count > FRAME_MAX_WEIGHTS || weight_bytes > frame->rest_size)
        return refuse(decoder, EPROTO, "STACK with more weights than it holds, or than %d",
                      FRAME_MAX_WEIGHTS);
    int status = read_levels(decoder, frame, frame->rest + weight_bytes, stack.depth, 1, levels);
    if (status < 0)
        return status;
    uint32_t trail = INTERN_NONE;
    for (size_t at = 0; at < weight_bytes; at += sizeof(struct frame_weight)) {
        struct frame_weight sent;
        memcpy(&sent, frame->rest + at, sizeof sent);
        int64_t time_ms = time_in_life_ms(decoder, frame, sent.time_ns);
        struct process *process =
            job_process_with_pid(job, (struct scoped_pid){sent.pid, stream->pid_namespace});
        if (sent.kind < WEIGHT_KINDS && sent.amount > 0)
            weights[stack.count++] = weigh(process, &sent, time_ms);
        if (sent.kind - WEIGHT_SEEN >= CAPTURE_REASONS || sent.amount >= THREAD_STATE_COUNT)
            continue;
        trail = trail == INTERN_NONE ? keep_trail(job, &stack) : trail;
        struct who who = process ? process_who(process) : (struct who){sent.pid, -1, NULL};
        sightings_add(&job->sightings,
                      (struct sighting){time_ms, who, sent.tid, trail,
                                        (uint8_t)(sent.kind - WEIGHT_SEEN), (uint8_t)sent.amount});
        model_urge(job);
    }
    job_lose(job, LOSS_stacks_dropped, sightings_thin(&job->sightings));
    record_stack(job, &stack);
    return 0;
}

static struct process *process_named(const struct decoder *decoder, const struct frame *frame)
{
    return model_observed(decoder->stream, frame->about.pid, frame->about.start_ticks);
}

int decode_task(struct decoder *decoder, const struct frame *frame)
{
    const struct frame_task *sent = &frame->task;
    struct process *process = process_named(decoder, frame);
    struct kernel_task *task = process ? find_task(process, sent->tid) : NULL;
    if (!task)
        return 0;
    free(task->name);
    task->name = alloc_text(frame->texts[0]);
    task->state = (uint8_t)sent->state;
    task->cpu_ns = max_i64(sent->cpu_ns, UNMEASURED);
    task->cpu_wait_ns = max_i64(sent->cpu_wait_ns, UNMEASURED);
    task->changed = true;
    process_touch(process);
    return 0;
}

int decode_command(struct decoder *decoder, const struct frame *frame)
{
    struct process *process = process_named(decoder, frame);
    if (!process)
        return 0;
    command_set_words(&process->command, frame->rest, frame->rest_size);
    process->command.input = frame->command.input;
    process->command.output = frame->command.output;
    process->command.changed = true;
    process_touch(process);
    return 0;
}

int decode_stall(struct decoder *decoder, const struct frame *frame)
{
    struct process *root = decoder->stream->process;
    int64_t time_ms = time_in_life_ms(decoder, frame, frame->stall.time_ns);
    root->stalled_ms = frame->stall.is_over ? root->stalled_ms : time_ms;
    root->resumed_ms = frame->stall.is_over ? time_ms : 0;
    process_touch(root);
    model_urge(root->job);
    return 0;
}

/* The observers of one node mostly share a cgroup, so their figures must not add up. */
int decode_throttled(struct decoder *decoder, const struct frame *frame)
{
    struct job *job = decoder->stream->process->job;
    job->throttled_ns = max_i64(job->throttled_ns, frame->throttled.throttled_ns);
    job->changed = true;
    return 0;
}
