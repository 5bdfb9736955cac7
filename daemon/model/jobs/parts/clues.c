#include "daemon/model/jobs/parts/clues.h"

#include "common/numbers.h"
#include "daemon/model/timeline/tier.h"

#define CLUE(member) FIELD(struct clues, member)

static const struct field fields[] = {CLUE(terminated_ms),      CLUE(orphaned_ms),
                                      CLUE(restarted_ms),       CLUE(oom_ms),
                                      CLUE(used_before_oom_kb), {0}};

static void save(void *part, struct saving *saving)
{
    const struct clues *clues = part;
    if (clues->terminated_ms || clues->orphaned_ms || clues->restarted_ms || clues->oom_ms)
        fields_save(clues, fields, saving->out);
}

static void load(void *part, struct loading *loading)
{
    struct clues *clues = part;
    fields_load(clues, fields, loading->in);
    if (!timeline_holds(clues->terminated_ms) || !timeline_holds(clues->orphaned_ms) ||
        !timeline_holds(clues->restarted_ms) || !timeline_holds(clues->oom_ms))
        reader_fail(loading->in);
}

static void merge(void *part, void *other)
{
    struct clues *clues = part;
    const struct clues *node = other;
    clues->terminated_ms = max_i64(clues->terminated_ms, node->terminated_ms);
    clues->orphaned_ms = max_i64(clues->orphaned_ms, node->orphaned_ms);
    clues->restarted_ms = max_i64(clues->restarted_ms, node->restarted_ms);
    clues->oom_ms = max_i64(clues->oom_ms, node->oom_ms);
}

const struct part clues_part = {.version = 1, .save = save, .load = load, .merge = merge};
