/* Checks a sampled stack, and records it. */
#include <errno.h>
#include <string.h>

#include "daemon/ingest/frames/frames.h"
#include "daemon/model/calltree/calltree_record.h"

static int read_level(struct decoder *decoder, const char **at, const char *end,
                      struct calltree_level *level)
{
    const struct frame_call *call = &level->call;
    if ((size_t)(end - *at) < sizeof *call)
        return refuse(decoder, EPROTO, "SAMPLE has fewer calls than its depth");
    memcpy(&level->call, *at, sizeof *call);
    *at += sizeof *call;
    if (call->function_bytes == 0 || call->function_bytes > FRAME_MAX_TEXT_BYTES ||
        call->file_bytes > FRAME_MAX_TEXT_BYTES || call->label_bytes > FRAME_MAX_TEXT_BYTES)
        return refuse(decoder, EPROTO,
                      "a call of SAMPLE needs a function's name, and names of at most %d bytes",
                      FRAME_MAX_TEXT_BYTES);
    if (end - *at < call->function_bytes + call->file_bytes + call->label_bytes)
        return refuse(decoder, EPROTO, "the names of a call run past the end of its SAMPLE");
    if (call->line_offset > UINT16_MAX)
        return refuse(decoder, EPROTO, "SAMPLE with a line offset of %u; the limit is %d",
                      call->line_offset, UINT16_MAX);
    level->call.flags &= CALL_INLINED | CALL_NO_LINES;
    level->function = *at;
    level->file = level->function + call->function_bytes;
    level->label = level->file + call->file_bytes;
    *at = level->label + call->label_bytes;
    return 0;
}

/* The tree grows within the account of the job's user, and gives back what thinning frees. */
static void record(struct job *job, const struct calltree_stack *stack)
{
    struct calltree *tree = &job->calltree;
    size_t cost = tree->cost;
    struct calltree_limits limits = {job->model->limits.profile_nodes,
                                     cost + model_spare_names(job)};
    job->model->counters.samples_truncated += calltree_record(tree, stack, limits);
    if (tree->cost > cost)
        model_take_names(job, tree->cost - cost);
    else if (tree->cost < cost)
        model_return_names(job, cost - tree->cost);
    job->changed = true;
}

int decode_sample(struct decoder *decoder, const struct frame *frame)
{
    const struct frame_sample *sample = &frame->sample;
    uint32_t least = sample->flags & SAMPLE_IS_CALL ? 2 : 1;
    if (sample->depth < least || sample->depth > FRAME_MAX_CALLS)
        return refuse(decoder, EPROTO, "SAMPLE with a depth of %u; %u to %d are accepted",
                      sample->depth, least, FRAME_MAX_CALLS);
    struct calltree_level levels[FRAME_MAX_CALLS];
    const char *at = frame->rest;
    const char *end = at + frame->rest_size;
    for (uint32_t i = 0; i < sample->depth; i++) {
        int status = read_level(decoder, &at, end, &levels[i]);
        if (status < 0)
            return status;
    }
    if (at != end)
        return refuse(decoder, EPROTO, "SAMPLE has bytes after its last call");
    const struct process *process = decoder->stream->process;
    record(process->job, &(struct calltree_stack){
                             .levels = levels,
                             .depth = sample->depth,
                             .kind = sample->flags & SAMPLE_IS_CALL ? CALLTREE_CALLS : CALLTREE_CPU,
                             .amount = sample->weight,
                             .time_ms = frame->now_ms,
                             .process = (uint32_t)(process->index + 1),
                         });
    return 0;
}
