#include "daemon/model/timeline/phases.h"

#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"

static void release(void *part)
{
    struct phases *phases = part;
    for (size_t i = 0; i < phases->count; i++)
        free(phases->list[i].name);
    free(phases->list);
    free(phases->overflow_name);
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
    free(phases->overflow_name);
    phases->overflow_name = fits ? NULL : alloc_text(name);
    phases->start = *at;
    phases->open = phases->changed = true;
    return fits;
}

const char *phases_open_name(const struct phases *phases)
{
    return phases->overflow_name ? phases->overflow_name : phases->list[phases->current].name;
}

#define READING(member) FIELD(struct reading, member)
#define PHASE(...) FIELD(struct phase, __VA_ARGS__)
#define PHASE_MEMORY(index) PHASE(memory_kb[index]), PHASE(memory_measured[index])

static const struct field reading_fields[] = {
    READING(time_ns), READING(cpu_ns), FIELD_EACH(struct reading, memory_kb), {0}};

static const struct field phase_fields[] = {PHASE(name, .is_required = true),
                                            PHASE(count),
                                            PHASE(wall_ns),
                                            PHASE(cpu_ns),
                                            PHASE(cpu_measured),
                                            PHASE_MEMORY(0),
                                            PHASE_MEMORY(1),
                                            PHASE_MEMORY(2),
                                            PHASE_MEMORY(3),
                                            {0}};

const struct part reading_part = {.version = 1, .fields = reading_fields};

static void save(void *part, struct saving *saving)
{
    struct phases *phases = part;
    struct bytes *out = saving->out;
    size_t count = saving->scope == SAVE_CHANGES && !phases->changed ? 0 : phases->count;
    bytes_put(out, count);
    if (count == 0)
        return;
    for (size_t i = 0; i < count; i++)
        fields_save(&phases->list[i], phase_fields, out);
    bytes_put(out, phases->open);
    bytes_put(out, phases->current);
    fields_save(&phases->start, reading_fields, out);
    bytes_put_text(out, phases->overflow_name);
    phases->changed = false;
}

static void load(void *part, struct loading *loading)
{
    struct phases *phases = part;
    struct reader *in = loading->in;
    size_t count = reader_bounded(in, PHASES_MAX);
    if (count == 0)
        return;
    phases->list = alloc_extend(phases->list, &phases->count, count, sizeof *phases->list);
    for (size_t i = 0; i < count; i++)
        fields_load(&phases->list[i], phase_fields, in);
    phases->open = reader_get(in);
    phases->current = reader_bounded(in, count - 1);
    fields_load(&phases->start, reading_fields, in);
    if (loading->version >= 2)
        reader_text(in, &phases->overflow_name);
}

const struct part phases_part = {.version = 2, .save = save, .load = load, .free = release};
