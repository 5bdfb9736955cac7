/* Adding one profile to another, by LLVM's rules. */
#include "proto/llvm/internal.h"

#include <assert.h>
#include <errno.h>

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
static int note(struct merger *merger, int status)
{
    merger->saturated |= status == -EOVERFLOW;
    return status == -EOVERFLOW ? 0 : status;
}

static int merge_record(struct merger *merger, struct profile_function *function,
                        const struct profile_record *from)
{
    struct profile_record *into = profile_record(merger->into, function, from->location);
    if (!into)
        return -ENOMEM;
    int status = note(merger, profile_add_samples(into, from->count, merger->weight));
    for (const struct profile_target *target = from->targets; target && status == 0;
         target = target->next) {
        const struct profile_name *name = copy_name(merger, target->name);
        if (!name)
            return -ENOMEM;
        status = note(merger, profile_add_named_target(merger->into, into, name, target->count,
                                                       merger->weight));
    }
    return status;
}

/* Leaves out inlined callees. -ESTALE: the two are different code, so nothing was added. */
static int merge_body(struct merger *merger, struct profile_function *into,
                      const struct profile_function *from)
{
    if (into->checksum && into->checksum != from->checksum) {
        merger->mismatched = true;
        return -ESTALE;
    }
    into->checksum = from->checksum;
    note(merger, profile_add_total(into, from->total, merger->weight));
    note(merger, profile_add_head(into, from->head, merger->weight));
    int status = 0;
    for (const struct profile_record *record = from->records; record && status == 0;
         record = record->next)
        status = merge_record(merger, into, record);
    return status;
}

/* Finds or adds the function that matches `from`. The first to arrive sets the attributes. */
static struct profile_function *counterpart(struct merger *merger, struct profile_function *caller,
                                            const struct profile_function *from)
{
    struct profile_name *name = copy_name(merger, from->name);
    if (!name)
        return NULL;
    /* What is added goes to the front of its list. */
    struct profile_function **list = caller ? &caller->inlined : &merger->into->functions;
    const struct profile_function *front = *list;
    struct profile_function *into =
        caller ? profile_named_inlined(merger->into, caller, from->location, name)
               : profile_named_function(merger->into, name);
    if (into && *list != front)
        into->attributes = from->attributes;
    return into;
}

/* Walks both trees in step. Nesting has no limit, so it does not recurse. */
static int merge_function(struct merger *merger, const struct profile_function *from)
{
    struct profile_function *caller = NULL;
    for (;;) {
        struct profile_function *into = counterpart(merger, caller, from);
        int status = into ? merge_body(merger, into, from) : -ENOMEM;
        if (status == -ENOMEM)
            return status;
        if (status == 0 && from->inlined) {
            caller = into;
            from = from->inlined;
            continue;
        }
        for (; caller && !from->next; caller = caller->caller)
            from = from->caller;
        if (!caller)
            return 0;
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
        int status = merge_function(&merger, outer);
        if (status < 0)
            return status;
        if (warn && merger.mismatched)
            warn(context, outer->name, -ESTALE);
        if (warn && merger.saturated)
            warn(context, outer->name, -EOVERFLOW);
        saturated |= merger.saturated;
    }
    return saturated ? -EOVERFLOW : 0;
}
