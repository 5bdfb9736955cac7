#include "daemon/model/jobs/parts/memos.h"

#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"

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

struct memo *memos_find(const struct memos *memos, const uint8_t stream_id[FRAME_ID_BYTES],
                        uint32_t index)
{
    for (size_t i = 0; i < memos->count; i++)
        if (memos->list[i].report.index == index &&
            memcmp(memos->list[i].stream_id, stream_id, FRAME_ID_BYTES) == 0)
            return &memos->list[i];
    return NULL;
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

void memos_put(struct memos *memos, const struct memo *memo)
{
    struct memo *place = memos_find(memos, memo->stream_id, memo->report.index);
    place = place ? place : memo_at(memos, memos->count);
    memo_free(place);
    *place = *memo;
    place->changed = true;
}

static void release(void *part)
{
    struct memos *memos = part;
    for (size_t i = 0; i < memos->count; i++)
        memo_free(&memos->list[i]);
    free(memos->list);
}

#define MEMO(member) FIELD(struct memo, member)

static const struct field memo_fields[] = {
    MEMO(stream_id), MEMO(process_index), MEMO(pid),       MEMO(rank),
    MEMO(names),     MEMO(name),          MEMO(signature), {0}};

/* Each report that is saved follows its place plus one; 0 ends the list. */
static void save(void *part, struct saving *saving)
{
    struct memos *memos = part;
    struct bytes *out = saving->out;
    for (size_t i = 0; i < memos->count; i++) {
        struct memo *memo = &memos->list[i];
        if (saving->scope == SAVE_CHANGES && !memo->changed)
            continue;
        bytes_put(out, i + 1);
        fields_save(memo, memo_fields, out);
        bytes_append(out, &memo->report, sizeof memo->report);
        bytes_append(out, memo->rows, memo_rows_bytes(&memo->report));
        memo->changed = false;
    }
    bytes_put(out, 0);
}

static void restore_memo(struct memo *memo, struct reader *in)
{
    fields_load(memo, memo_fields, in);
    reader_copy(in, &memo->report, sizeof memo->report);
    if (!memo->name || memo_fault(&memo->report)) {
        reader_fail(in);
        return;
    }
    memo->rows = alloc_resize(memo->rows, memo_rows_bytes(&memo->report), 1);
    reader_copy(in, memo->rows, memo_rows_bytes(&memo->report));
}

static void load(void *part, struct loading *loading)
{
    struct memos *memos = part;
    struct reader *in = loading->in;
    for (;;) {
        size_t next = reader_bounded(in, memos->count < MEMOS_MAX ? memos->count + 1 : MEMOS_MAX);
        if (next == 0)
            return;
        restore_memo(memo_at(memos, next - 1), in);
    }
}

static void merge(void *part, void *other)
{
    struct memos *memos = part, *more = other;
    for (size_t i = 0; i < more->count; i++)
        *memo_at(memos, memos->count) = more->list[i];
    more->count = 0;
}

const struct part memos_part = {
    .version = 1, .save = save, .load = load, .merge = merge, .free = release};
