#include "daemon/model/jobs/parts/losses.h"

#include <stdlib.h>
#include <string.h>

#define KIND(name, counted, lack) {#name, counted, lack},

const struct loss_kind loss_kinds[LOSS_KINDS] = {COUNTERS(KIND, COUNTER_SKIP)};

enum loss loss_named(const char *name)
{
    enum loss kind = 0;
    while (kind < LOSS_KINDS && strcmp(loss_kinds[kind].name, name) != 0)
        kind++;
    return kind;
}

void losses_add(struct losses *losses, enum loss kind, uint64_t count)
{
    losses->count[kind] += count;
    losses->has_any |= count != 0;
}

/* By name, so that the table can change. The first byte keeps an emptied section in the save. */
static void save(void *part, struct saving *saving)
{
    const struct losses *losses = part;
    bytes_put(saving->out, losses->has_any);
    for (enum loss kind = 0; losses->has_any && kind < LOSS_KINDS; kind++) {
        if (losses->count[kind] > 0) {
            bytes_put_text(saving->out, loss_kinds[kind].name);
            bytes_put(saving->out, losses->count[kind]);
        }
    }
}

static void load(void *part, struct loading *loading)
{
    struct losses *losses = part;
    *losses = (struct losses){.has_any = reader_get(loading->in)};
    char *name = NULL;
    while (reader_more(loading->in)) {
        reader_text(loading->in, &name);
        uint64_t count = reader_get(loading->in);
        enum loss kind = loss_named(name ? name : "");
        if (kind < LOSS_KINDS)
            losses_add(losses, kind, count);
        else
            loading->skipped++;
    }
    free(name);
}

static void merge(void *part, void *other)
{
    for (enum loss kind = 0; kind < LOSS_KINDS; kind++)
        losses_add(part, kind, ((const struct losses *)other)->count[kind]);
}

const struct part losses_part = {.version = 1, .save = save, .load = load, .merge = merge};
