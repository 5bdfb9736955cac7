#include "daemon/model/timeline/phases.h"

#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"

void phases_free(struct phases *phases)
{
    for (size_t i = 0; i < phases->count; i++)
        free(phases->list[i].name);
    free(phases->list);
    *phases = (struct phases){0};
}

static void add_difference(int64_t *sum, bool *measured, int64_t start, int64_t end)
{
    if (start < 0 || end < 0)
        *measured = false;
    else
        *sum = wrapping_add(*sum, end - start);
}

struct phase phases_get(const struct phases *phases, size_t index, const struct reading *now)
{
    struct phase phase = phases->list[index];
    if (!phases->open || index != phases->current)
        return phase;
    const struct reading *start = &phases->start;
    phase.wall_ns =
        wrapping_add(phase.wall_ns, max_i64(wrapping_subtract(now->time_ns, start->time_ns), 0));
    add_difference(&phase.cpu_ns, &phase.cpu_measured, start->cpu_ns, now->cpu_ns);
    for (size_t i = 0; i < MEMORY_FIELDS; i++)
        add_difference(&phase.memory_kb[i], &phase.memory_measured[i], start->memory_kb[i],
                       now->memory_kb[i]);
    return phase;
}

void phases_end(struct phases *phases, const struct reading *at)
{
    if (!phases->open)
        return;
    phases->list[phases->current] = phases_get(phases, phases->current, at);
    phases->open = false;
    phases->changed = true;
}

bool phases_begin(struct phases *phases, const char *name, const struct reading *at)
{
    size_t index = 0;
    while (index < phases->count && index < PHASES_MAX - 1 &&
           strcmp(phases->list[index].name, name) != 0)
        index++;
    bool fits = index < PHASES_MAX - 1;
    if (index == phases->count) {
        phases->list = alloc_grow(phases->list, phases->count, sizeof *phases->list);
        phases->list[phases->count++] = (struct phase){
            .name = alloc_text(fits ? name : OVERFLOW_NAME),
            .cpu_measured = true,
            .memory_measured = {true, true, true, true},
        };
    }
    phases->list[index].count++;
    phases->current = index;
    phases->start = *at;
    phases->open = phases->changed = true;
    return fits;
}

void reading_save(const struct reading *reading, struct bytes *out)
{
    bytes_put_signed(out, reading->time_ns);
    bytes_put_signed(out, reading->cpu_ns);
    for (size_t i = 0; i < MEMORY_FIELDS; i++)
        bytes_put_signed(out, reading->memory_kb[i]);
}

void reading_restore(struct reading *reading, struct reader *in)
{
    reading->time_ns = reader_signed(in);
    reading->cpu_ns = reader_signed(in);
    for (size_t i = 0; i < MEMORY_FIELDS; i++)
        reading->memory_kb[i] = reader_signed(in);
}

void phases_save(struct phases *phases, enum save_scope scope, struct bytes *out)
{
    size_t count = scope == SAVE_CHANGES && !phases->changed ? 0 : phases->count;
    bytes_put(out, count);
    if (count == 0)
        return;
    for (const struct phase *phase = phases->list; phase < phases->list + count; phase++) {
        bytes_put_text(out, phase->name);
        bytes_put(out, phase->count);
        bytes_put_signed(out, phase->wall_ns);
        bytes_put_signed(out, phase->cpu_ns);
        bytes_put(out, phase->cpu_measured);
        for (size_t i = 0; i < MEMORY_FIELDS; i++) {
            bytes_put_signed(out, phase->memory_kb[i]);
            bytes_put(out, phase->memory_measured[i]);
        }
    }
    bytes_put(out, phases->open);
    bytes_put(out, phases->current);
    reading_save(&phases->start, out);
    phases->changed = false;
}

void phases_restore(struct phases *phases, struct reader *in)
{
    size_t count = reader_bounded(in, PHASES_MAX);
    if (count == 0)
        return;
    phases->list = alloc_extend(phases->list, &phases->count, count, sizeof *phases->list);
    for (struct phase *phase = phases->list; phase < phases->list + count; phase++) {
        reader_text(in, &phase->name);
        phase->count = reader_get(in);
        phase->wall_ns = reader_signed(in);
        phase->cpu_ns = reader_signed(in);
        phase->cpu_measured = reader_get(in);
        for (size_t i = 0; i < MEMORY_FIELDS; i++) {
            phase->memory_kb[i] = reader_signed(in);
            phase->memory_measured[i] = reader_get(in);
        }
    }
    phases->open = reader_get(in);
    phases->current = reader_bounded(in, count - 1);
    reading_restore(&phases->start, in);
}
