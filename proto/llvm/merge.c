/* Adding one profile to another, by LLVM's rules. */
#include "proto/llvm/profile.h"

#include <assert.h>
#include <errno.h>
#include <string.h>

struct merger {
    struct profile *into;
    uint64_t weight;
    bool saturated, mismatched; /* in the present function, or in what is inlined into it */
};

static struct profile_name *copy_name(struct merger *merger, const char *text)
{
    return profile_name(merger->into, text, strlen(text));
}

/* Saturation is noted, and stops nothing. */
static void add(struct merger *merger, uint64_t *counter, uint64_t count)
{
    merger->saturated |= profile_add(counter, count, merger->weight) != 0;
}

static void merge_record(struct merger *merger, struct profile_function *function,
                         const struct profile_record *from)
{
    struct profile_record *into = profile_record(merger->into, function, from->location);
    add(merger, &into->count, from->count);
    for (const struct profile_target *target = from->targets; target; target = target->next)
        add(merger, &profile_target(merger->into, into, copy_name(merger, target->name))->count,
            target->count);
}

/* Leaves out inlined callees. False if the two are different code, so that nothing was added. */
static bool merge_body(struct merger *merger, struct profile_function *into,
                       const struct profile_function *from)
{
    if (into->checksum && into->checksum != from->checksum) {
        merger->mismatched = true;
        return false;
    }
    into->checksum = from->checksum;
    add(merger, &into->total, from->total);
    add(merger, &into->head, from->head);
    for (const struct profile_record *record = from->records; record; record = record->next)
        merge_record(merger, into, record);
    return true;
}

/* Finds or adds the function that matches `from`. The first to arrive sets the attributes. */
static struct profile_function *counterpart(struct merger *merger, struct profile_function *caller,
                                            const struct profile_function *from)
{
    struct profile_name *name = copy_name(merger, from->name);
    /* What is added goes to the front of its list. */
    struct profile_function **list = caller ? &caller->inlined : &merger->into->functions;
    const struct profile_function *front = *list;
    struct profile_function *into =
        caller ? profile_inlined(merger->into, caller, from->location, name)
               : profile_function(merger->into, name);
    if (*list != front)
        into->attributes = from->attributes;
    return into;
}

/* Walks both trees in step. Nesting has no limit, so it does not recurse. */
static void merge_function(struct merger *merger, const struct profile_function *from)
{
    struct profile_function *caller = NULL;
    for (;;) {
        struct profile_function *into = counterpart(merger, caller, from);
        if (merge_body(merger, into, from) && from->inlined) {
            caller = into;
            from = from->inlined;
            continue;
        }
        for (; caller && !from->next; caller = caller->caller)
            from = from->caller;
        if (!caller)
            return;
        from = from->next;
    }
}

int profile_merge(struct profile *into, const struct profile *from, uint64_t weight,
                  profile_warning *warn, void *context)
{
    assert(into != from);
    if (!from->functions)
        return 0;
    if (into->functions &&
        (into->has_contexts != from->has_contexts || into->has_checksums != from->has_checksums))
        return -EINVAL;
    into->has_contexts = from->has_contexts;
    into->has_checksums = from->has_checksums;

    bool saturated = false;
    for (const struct profile_function *outer = from->functions; outer; outer = outer->next) {
        struct merger merger = {.into = into, .weight = weight};
        merge_function(&merger, outer);
        if (warn && merger.mismatched)
            warn(context, outer->name, -ESTALE);
        if (warn && merger.saturated)
            warn(context, outer->name, -EOVERFLOW);
        saturated |= merger.saturated;
    }
    return saturated ? -EOVERFLOW : 0;
}
