#include "daemon/model/metrics/usage.h"

#include <stdlib.h>

#include "common/alloc.h"

enum { FIRST_SLOT_MS = 50 };

void usage_init(struct usage *usage, size_t capacity)
{
    *usage = (struct usage){.capacity = capacity, .slot_ms = FIRST_SLOT_MS};
    for (size_t field = 0; field < USAGE_FIELDS; field++)
        usage->now[field] = usage->peak[field] = UNMEASURED;
}

void usage_free(struct usage *usage)
{
    free(usage->samples);
    usage->samples = NULL;
}

/* A sample that comes late joins the last one, so times and totals only ever rise. */
static void append(struct usage *usage, const struct usage_sample *sample)
{
    struct usage_sample *last = usage->count ? &usage->samples[usage->count - 1] : NULL;
    if (last && floor_to(sample->time_ms, usage->slot_ms) <= last->time_ms) {
        last->time_ms = max_i64(last->time_ms, sample->time_ms);
        for (size_t field = 0; field < USAGE_FIELDS; field++)
            last->value[field] = max_i64(last->value[field], sample->value[field]);
    } else {
        usage->samples[usage->count++] = *sample;
    }
    if (usage->saved >= usage->count)
        usage->saved = usage->count - 1;
}

static void make_room(struct usage *usage)
{
    while (usage->count >= usage->capacity) {
        size_t count = usage->count;
        usage->slot_ms *= 2;
        usage->count = 0;
        for (size_t i = 0; i < count; i++) {
            struct usage_sample sample = usage->samples[i];
            append(usage, &sample);
        }
    }
    usage->samples = alloc_grow(usage->samples, usage->count, sizeof *usage->samples);
}

void usage_remember(int64_t now[USAGE_FIELDS], const struct usage_sample *sample)
{
    for (size_t field = 0; field < USAGE_FIELDS; field++)
        if (sample->value[field] >= (field < USAGE_FIRST_TOTAL ? 0 : max_i64(now[field], 0)))
            now[field] = sample->value[field];
}

void usage_add(struct usage *usage, const struct usage_sample *sample)
{
    struct usage_sample kept = *sample;
    usage_remember(usage->now, sample);
    for (size_t field = 0; field < USAGE_FIELDS; field++) {
        usage->peak[field] = max_i64(usage->peak[field], kept.value[field]);
        if (kept.value[field] < 0)
            kept.value[field] = UNMEASURED;
        else if (field >= USAGE_FIRST_TOTAL)
            kept.value[field] = usage->peak[field];
    }
    make_room(usage);
    append(usage, &kept);
    usage->changed = true;
}

void usage_add_part(struct usage *sum, const int64_t before[USAGE_FIELDS],
                    const struct usage_sample *sample)
{
    struct usage_sample total = *sample;
    for (size_t field = 0; field < USAGE_FIELDS; field++) {
        int64_t change = max_i64(sample->value[field], 0) - max_i64(before[field], 0);
        if (field >= USAGE_FIRST_TOTAL)
            change = max_i64(change, 0);
        if (sample->value[field] >= 0)
            total.value[field] = wrapping_add(max_i64(sum->now[field], 0), change);
    }
    usage_add(sum, &total);
}

void usage_shift(struct usage *sum, const int64_t part[USAGE_FIELDS], size_t end, int sign)
{
    for (size_t field = 0; field < end; field++)
        if (part[field] > 0)
            sum->now[field] =
                max_i64(wrapping_add(max_i64(sum->now[field], 0), sign * part[field]), 0);
    sum->changed = true;
}

void usage_raise_memory_peaks(struct usage *usage, const int64_t memory_kb[MEMORY_FIELDS])
{
    for (size_t i = 0; i < MEMORY_FIELDS; i++)
        usage->peak[USAGE_VMEM_KB + i] = max_i64(usage->peak[USAGE_VMEM_KB + i], memory_kb[i]);
    usage->changed = true;
}

void usage_end(struct usage *usage)
{
    for (size_t field = 0; field < USAGE_FIRST_TOTAL; field++)
        usage->now[field] = UNMEASURED;
    usage->changed = true;
}

int64_t usage_cpu_ns(const int64_t value[USAGE_FIELDS])
{
    if (value[USAGE_USER_NS] < 0)
        return UNMEASURED;
    return wrapping_add(value[USAGE_USER_NS], max_i64(value[USAGE_SYSTEM_NS], 0));
}

/* The bits of the fields that differ, then their differences. */
static void put_changes(struct bytes *out, const int64_t *values, const int64_t *before)
{
    uint64_t fields = 0;
    for (size_t field = 0; field < USAGE_FIELDS; field++)
        fields |= values[field] != before[field] ? BIT(field) : 0;
    bytes_put(out, fields);
    while (fields) {
        unsigned field = take_bit(&fields);
        bytes_put_signed(out, wrapping_subtract(values[field], before[field]));
    }
}

static void get_changes(struct reader *in, int64_t *values, const int64_t *before)
{
    uint64_t fields = reader_bounded(in, BIT(USAGE_FIELDS) - 1);
    for (size_t field = 0; field < USAGE_FIELDS; field++)
        values[field] = wrapping_add(before[field], fields & BIT(field) ? reader_signed(in) : 0);
}

void usage_save(struct usage *usage, enum save_scope scope, struct bytes *out)
{
    size_t from = scope == SAVE_CHANGES ? usage->saved : 0;
    bytes_put(out, scope != SAVE_CHANGES || usage->changed);
    if (scope == SAVE_CHANGES && !usage->changed)
        return;
    usage->changed = false;
    bytes_put(out, usage->count - from);
    bytes_put(out, from);
    bytes_put_signed(out, usage->slot_ms);
    struct usage_sample before = from ? usage->samples[from - 1] : (struct usage_sample){0};
    for (size_t i = from; i < usage->count; before = usage->samples[i++]) {
        bytes_put_signed(out, usage->samples[i].time_ms - before.time_ms);
        put_changes(out, usage->samples[i].value, before.value);
    }
    put_changes(out, usage->now, before.value);
    put_changes(out, usage->peak, usage->now);
    usage->saved = usage->count;
}

void usage_restore(struct usage *usage, struct reader *in)
{
    if (!reader_get(in))
        return;
    size_t count = reader_bounded(in, usage->capacity);
    usage->count = reader_bounded(in, usage->count);
    usage->slot_ms = max_i64(reader_signed(in), 1);
    struct usage_sample before =
        usage->count ? usage->samples[usage->count - 1] : (struct usage_sample){0};
    for (size_t i = 0; i < count; i++) {
        before.time_ms = wrapping_add(before.time_ms, reader_signed(in));
        get_changes(in, before.value, before.value);
        usage->samples = alloc_grow(usage->samples, usage->count, sizeof before);
        usage->samples[usage->count++] = before;
    }
    get_changes(in, usage->now, before.value);
    get_changes(in, usage->peak, usage->now);
    usage->saved = usage->count;
}
