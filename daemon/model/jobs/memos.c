#include "daemon/model/jobs/memos.h"

#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "daemon/model/jobs/model.h"

static bool types_are_known(const uint8_t *types, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (types[i] >= MEMO_TYPES)
            return false;
    return true;
}

const char *memo_fault(const struct frame_memo *report)
{
    if (report->input_count > MEMO_MAX_VALUES || report->output_count > MEMO_MAX_VALUES ||
        report->top_count > MEMO_MAX_TOP)
        return "more than 16 inputs, 16 outputs or 32 rows";
    if (!types_are_known(report->input_types, report->input_count) ||
        !types_are_known(report->output_types, report->output_count))
        return "a value of an unknown type";
    if (report->sampling > MEMO_SAMPLING_RANDOM || report->cull_ppb > MEMO_CULL_WHOLE ||
        report->approximation_bits > 64)
        return "an option out of range";
    bool too_many_hits = report->hits > report->sampled;
    for (size_t i = 0; i < MEMO_CACHES; i++)
        too_many_hits |= report->cache_hits[i] > report->sampled;
    if (too_many_hits)
        return "more hits than sampled calls";
    if (!(report->max_error >= 0 && report->max_relative_error >= 0))
        return "an error that is negative or not a number";
    return NULL;
}

static size_t find(const struct memos *memos, const struct stream *stream, uint32_t index)
{
    size_t place = 0;
    while (place < memos->count &&
           (memos->list[place].report.index != index ||
            memcmp(memos->list[place].stream_id, stream->id, FRAME_ID_BYTES) != 0))
        place++;
    return place;
}

static struct memo *memo_at(struct memos *memos, size_t place)
{
    memos->list = alloc_extend(memos->list, &memos->count, place + 1, sizeof *memos->list);
    return &memos->list[place];
}

static void memo_free(struct memo *memo)
{
    free(memo->rows);
    free(memo->name);
    free(memo->signature);
}

void memos_record(struct stream *stream, const struct frame_memo *report, const void *rows,
                  const char *name, const char *signature)
{
    const struct process *process = stream->process;
    struct job *job = process->job;
    size_t place = find(&job->memos, stream, report->index);
    uint64_t held = place < job->memos.count ? job->memos.list[place].names : 0;
    uint64_t needed = 1 + report->header.size / BYTES_PER_NAME;
    if (place == MEMOS_MAX || (needed > held && !model_take_names(job, needed - held))) {
        job->model->counters.memos_refused++;
        return;
    }
    struct memo *memo = memo_at(&job->memos, place);
    memo_free(memo);
    *memo = (struct memo){
        .process_index = process->index,
        .pid = process->pid,
        .rank = process->rank,
        .report = *report,
        .rows = alloc_copy(rows, memo_rows_bytes(report)),
        .name = alloc_text(name),
        .signature = signature[0] ? alloc_text(signature) : NULL,
        .names = needed > held ? needed : held,
        .changed = true,
    };
    memcpy(memo->stream_id, stream->id, FRAME_ID_BYTES);
    job->changed = true;
}

void memos_free(struct memos *memos)
{
    for (size_t i = 0; i < memos->count; i++)
        memo_free(&memos->list[i]);
    free(memos->list);
}

/* Each report that is saved follows its place plus one; 0 ends the list. */
void memos_save(struct memos *memos, enum save_scope scope, struct bytes *out)
{
    for (size_t i = 0; i < memos->count; i++) {
        struct memo *memo = &memos->list[i];
        if (scope == SAVE_CHANGES && !memo->changed)
            continue;
        bytes_put(out, i + 1);
        bytes_append(out, memo->stream_id, sizeof memo->stream_id);
        bytes_put(out, memo->process_index);
        bytes_put(out, memo->pid);
        bytes_put_signed(out, memo->rank);
        bytes_put(out, memo->names);
        bytes_put_text(out, memo->name);
        bytes_put_text(out, memo->signature);
        bytes_append(out, &memo->report, sizeof memo->report);
        bytes_append(out, memo->rows, memo_rows_bytes(&memo->report));
        memo->changed = false;
    }
    bytes_put(out, 0);
}

static void restore_memo(struct memo *memo, struct reader *in)
{
    reader_copy(in, memo->stream_id, sizeof memo->stream_id);
    memo->process_index = reader_get(in);
    memo->pid = (uint32_t)reader_get(in);
    memo->rank = (int32_t)reader_signed(in);
    memo->names = reader_get(in);
    reader_text(in, &memo->name);
    reader_text(in, &memo->signature);
    reader_copy(in, &memo->report, sizeof memo->report);
    if (memo_fault(&memo->report)) {
        reader_fail(in);
        return;
    }
    memo->rows = alloc_resize(memo->rows, memo_rows_bytes(&memo->report), 1);
    reader_copy(in, memo->rows, memo_rows_bytes(&memo->report));
}

void memos_restore(struct memos *memos, struct reader *in)
{
    for (;;) {
        size_t next = reader_bounded(in, memos->count < MEMOS_MAX ? memos->count + 1 : MEMOS_MAX);
        if (next == 0)
            return;
        restore_memo(memo_at(memos, next - 1), in);
    }
}
