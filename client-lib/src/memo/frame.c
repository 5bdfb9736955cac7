#include "client-lib/src/memo/frame.h"

#include <string.h>

static void fill_fixed(struct frame_memo *fixed, const struct memo_settings *settings,
                       const struct memo_tally *tally)
{
    const struct memo_shape *shape = &settings->shape;
    *fixed = (struct frame_memo){
        .sampling = settings->sampling,
        .sampling_one_in = settings->sampling_one_in,
        .period_calls = settings->period_calls,
        .cull_ppb = settings->cull_ppb,
        .approximation_bits = settings->approximation_bits,
        .max_distinct = settings->max_distinct,
        .input_count = (uint8_t)shape->inputs,
        .output_count = (uint8_t)shape->outputs,
        .sampled = tally->table.calls,
        .distinct = tally->table.count,
        .hits = memo_table_hits(&tally->table),
        .untracked = tally->table.untracked,
        .inconsistent_calls = tally->inconsistent_calls,
        .inconsistent_inputs = tally->inconsistent_inputs,
        .max_error = tally->error.absolute,
        .max_relative_error = tally->error.relative,
    };
    memcpy(fixed->input_types, shape->types, shape->inputs);
    memcpy(fixed->output_types, shape->types + shape->inputs, shape->outputs);
    memcpy(fixed->cache_hits, tally->cache_hits, sizeof fixed->cache_hits);
}

size_t memo_frame_build(struct memo_frame *frame, const struct memo_settings *settings,
                        struct memo_tally *tally)
{
    fill_fixed(&frame->fixed, settings, tally);
    memo_tally_sort_top(tally);
    uint64_t least_calls = memo_table_cull_calls(&tally->table, settings->cull_ppb);
    uint8_t *end = frame->rest;
    for (unsigned i = 0; i < tally->top_count && tally->top[i]->calls >= least_calls; i++) {
        const struct memo_entry *entry = tally->top[i];
        struct memo_row row = {entry->calls, entry->inconsistent_calls};
        end = mempcpy(end, &row, sizeof row);
        end = mempcpy(end, entry->values, tally->table.values * sizeof *entry->values);
        frame->fixed.top_count++;
    }
    end = mempcpy(end, settings->name.text, settings->name.length);
    *end++ = '\0';
    end = mempcpy(end, settings->signature.text, settings->signature.length);
    return sizeof frame->fixed + (size_t)(end - frame->rest);
}
