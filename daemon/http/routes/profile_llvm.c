/* /profile?format=llvm */
#include <errno.h>
#include <stdlib.h>

#include "common/alloc.h"
#include "daemon/http/routes/profile.h"
#include "daemon/model/calltree/calltree_groups.h"
#include "proto/llvm/profile.h"

/* A function, or an inlined copy of one. */
struct body {
    struct profile_function *function;
    struct body *outermost;
    struct profile_location entry; /* where it lies in that one, if it is inlined */
    /* Of an outermost body: */
    uint64_t calls;
    uint64_t first_line_samples;
    uint32_t first_offset;
};

struct draft {
    const struct calltree_view *view;
    struct calltree_groups groups, offsets, targets;
    struct body *bodies; /* one for each of the groups */
    uint64_t *called;    /* for each of the offsets, the sum of its targets */
    struct profile *profile;
};

static struct profile_location location_of(const struct draft *draft, uint32_t node)
{
    const struct calltree_place *place = &draft->view->tree->nodes[node].place;
    return (struct profile_location){place->line_offset, place->discriminator};
}

static void add_body(struct draft *draft, const struct calltree_group *group)
{
    struct body *body = &draft->bodies[group->number];
    if (group->owner == INTERN_NONE) {
        *body =
            (struct body){.function = profile_function(
                              draft->profile, profile_safe_name(draft->profile, group->function)),
                          .outermost = body,
                          .calls = group->calls,
                          .first_offset = UINT32_MAX};
    } else {
        const struct body *around = &draft->bodies[group->owner];
        struct profile_location site =
            location_of(draft, draft->view->tree->nodes[group->node].place.parent);
        body->function = profile_inlined(draft->profile, around->function, site,
                                         profile_safe_name(draft->profile, group->function));
        body->outermost = around->outermost;
        body->entry = around == around->outermost ? site : around->entry;
    }
}

static void note_first_line(struct body *outermost, uint32_t offset, uint64_t samples)
{
    if (offset < outermost->first_offset) {
        outermost->first_offset = offset;
        outermost->first_line_samples = 0;
    }
    if (offset == outermost->first_offset)
        count_add(&outermost->first_line_samples, samples);
}

/* Clang takes a line without a count for cold, and then ignores its targets. */
static void add_samples(struct draft *draft, const struct calltree_group *offset)
{
    uint64_t called = draft->called[offset->number];
    uint64_t count = offset->self > called ? offset->self : called;
    if (count == 0)
        return;
    struct body *body = &draft->bodies[offset->owner];
    struct profile_location location = location_of(draft, offset->node);
    struct profile_record *record = profile_record(draft->profile, body->function, location);
    profile_add(&record->count, count, 1);
    for (struct profile_function *around = body->function; around; around = around->caller)
        profile_add(&around->total, count, 1);
    note_first_line(body->outermost, (body == body->outermost ? location : body->entry).offset,
                    count);
}

static void add_target(struct draft *draft, const struct calltree_group *target)
{
    uint64_t count = target->total;
    count_add(&count, target->calls);
    if (count == 0 || draft->view->tree->nodes[target->node].place.flags & CALL_NO_LINES)
        return;
    const struct calltree_group *offset = &draft->offsets.list[target->owner];
    struct profile_record *record = profile_record(
        draft->profile, draft->bodies[offset->owner].function, location_of(draft, offset->node));
    count_add(&draft->called[offset->number], count);
    profile_add(
        &profile_target(draft->profile, record, profile_safe_name(draft->profile, target->function))
             ->count,
        count, 1);
}

static void fill(struct draft *draft)
{
    for (size_t i = 0; i < draft->groups.count; i++)
        add_body(draft, &draft->groups.list[i]);
    for (size_t i = 0; i < draft->targets.count; i++)
        add_target(draft, &draft->targets.list[i]);
    for (size_t i = 0; i < draft->offsets.count; i++)
        add_samples(draft, &draft->offsets.list[i]);
    /* Stacks do not show entries. The first line is LLVM's own estimate where it has no count. */
    for (size_t i = 0; i < draft->groups.count; i++) {
        const struct body *body = &draft->bodies[i];
        if (body == body->outermost)
            profile_add(&body->function->head, body->calls ? body->calls : body->first_line_samples,
                        1);
    }
}

struct sink {
    struct bytes *out;
    size_t max_bytes;
};

static ssize_t write_to_sink(void *cookie, const char *text, size_t size)
{
    const struct sink *sink = cookie;
    if (sink->out->size <= sink->max_bytes)
        bytes_append(sink->out, text, size);
    return (ssize_t)size;
}

static int print(struct profile *profile, struct sink sink)
{
    FILE *file = fopencookie(&sink, "w", (cookie_io_functions_t){.write = write_to_sink});
    if (!file)
        return -ENOMEM;
    int error = profile_write(profile, file);
    fclose(file);
    return sink.out->size > sink.max_bytes ? -EMSGSIZE : error;
}

int write_llvm(const struct calltree_view *view, size_t max_bytes, struct bytes *out)
{
    struct draft draft = {.view = view, .profile = profile_create()};
    calltree_groups_build(&draft.groups, view, GROUP_BODIES, NULL);
    calltree_groups_build(&draft.offsets, view, GROUP_OFFSETS, &draft.groups);
    calltree_groups_build(&draft.targets, view, GROUP_TARGETS, &draft.offsets);
    draft.bodies = alloc_zeroed(draft.groups.count, sizeof *draft.bodies);
    draft.called = alloc_zeroed(draft.offsets.count, sizeof *draft.called);
    fill(&draft);
    int error = print(draft.profile, (struct sink){out, max_bytes});
    profile_free(draft.profile);
    free(draft.called);
    free(draft.bodies);
    calltree_groups_free(&draft.targets);
    calltree_groups_free(&draft.offsets);
    calltree_groups_free(&draft.groups);
    return error;
}
