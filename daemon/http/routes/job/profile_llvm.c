#include "daemon/http/routes/job/profile_llvm.h"

#include <errno.h>
#include <stdlib.h>

#include "common/alloc.h"
#include "proto/llvm/profile.h"

/* Functions go by their linkage names here, since this is for compilers. */
struct draft {
    const struct calltree_view *view;
    struct profile *profile;
    struct profile_function **bodies; /* each node's function or inlined copy; NULL without lines */
    bool *is_used;                    /* for each node: the view has something there or beneath */
};

static struct profile_location location_of(const struct draft *draft, uint32_t node)
{
    const struct calltree_place *place = &draft->view->tree->nodes[node].place;
    return (struct profile_location){place->line_offset, place->discriminator};
}

static struct profile_record *record_of(const struct draft *draft, uint32_t node)
{
    return profile_record(draft->profile, draft->bodies[node], location_of(draft, node));
}

/* Whether the same line called the same function further up, and so has these stacks already. */
static bool is_recursive(const struct draft *draft, uint32_t node)
{
    const struct calltree_node *nodes = draft->view->tree->nodes;
    uint32_t site = nodes[node].place.parent;
    uint64_t line = profile_location_rank(location_of(draft, site));
    for (uint32_t above = site, caller; (caller = nodes[above].place.parent) != CALLTREE_ROOT;
         above = caller)
        if (draft->bodies[above] == draft->bodies[node] &&
            draft->bodies[caller] == draft->bodies[site] &&
            profile_location_rank(location_of(draft, caller)) == line)
            return true;
    return false;
}

static void add_node(struct draft *draft, uint32_t node)
{
    const struct calltree_view *view = draft->view;
    const struct calltree_place *place = &view->tree->nodes[node].place;
    struct profile_function *caller =
        place->parent == CALLTREE_ROOT ? NULL : draft->bodies[place->parent];
    bool inlined = place->flags & CALL_INLINED;
    if (place->flags & CALL_NO_LINES || (inlined && !caller) || !draft->is_used[node])
        return;
    struct profile *profile = draft->profile;
    struct profile_name *name =
        profile_safe_name(profile, intern_text(&view->tree->names, place->function));
    draft->bodies[node] =
        inlined ? profile_inlined(profile, caller, location_of(draft, place->parent), name)
                : profile_function(profile, name);
    if (view->self[node] > 0)
        count_add(&record_of(draft, node)->count, view->self[node]);
    if (inlined)
        return;
    uint64_t count = view->calls[node];
    count_add(&draft->bodies[node]->head, count);
    if (caller && !is_recursive(draft, node))
        count_add(&count, view->beneath[node]);
    if (caller && count > 0)
        count_add(&profile_target(profile, record_of(draft, place->parent), name)->count, count);
}

/* Clang takes a line without a count for cold, and then ignores its targets. */
static void raise_to_targets(struct profile_record *record)
{
    uint64_t called = 0;
    for (const struct profile_target *target = record->targets; target; target = target->next)
        count_add(&called, target->count);
    if (called > record->count)
        record->count = called;
}

/* Gives a function its head, and it and the copies that are inlined into it their totals. */
static void complete(struct profile_function *function)
{
    uint32_t first_offset = UINT32_MAX;
    uint64_t first_line_samples = 0;
    for (struct profile_function *body = function; body; body = profile_walk(body)) {
        for (struct profile_record *record = body->records; record; record = record->next) {
            raise_to_targets(record);
            uint32_t offset = record->location.offset; /* in the function itself, in the end */
            for (struct profile_function *around = body; around; around = around->caller) {
                count_add(&around->total, record->count);
                offset = around->caller ? around->location.offset : offset;
            }
            if (offset < first_offset) {
                first_offset = offset;
                first_line_samples = 0;
            }
            count_add(&first_line_samples, offset == first_offset ? record->count : 0);
        }
    }
    /* Stacks do not show entries. The first line is LLVM's own estimate where it has no count. */
    if (function->head == 0)
        function->head = first_line_samples;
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

int profile_llvm_write(const struct calltree_view *view, size_t max_bytes, struct bytes *out)
{
    struct draft draft = {view, profile_create(),
                          alloc_zeroed(view->tree->places.count, sizeof(struct profile_function *)),
                          alloc_zeroed(view->tree->places.count, sizeof(bool))};
    for (uint32_t node = view->tree->places.count; node-- > 0;) {
        uint32_t parent = view->tree->nodes[node].place.parent;
        draft.is_used[node] |= view->self[node] > 0 || view->calls[node] > 0;
        if (parent != CALLTREE_ROOT)
            draft.is_used[parent] |= draft.is_used[node];
    }
    for (uint32_t node = 0; node < view->tree->places.count; node++)
        add_node(&draft, node);
    for (struct profile_function *each = draft.profile->functions; each; each = each->next)
        complete(each);
    struct sink sink = {out, max_bytes};
    FILE *file =
        alloc_checked(fopencookie(&sink, "w", (cookie_io_functions_t){.write = write_to_sink}));
    int error = profile_write(draft.profile, file);
    fclose(file);
    profile_free(draft.profile);
    free(draft.bodies);
    free(draft.is_used);
    return out->size > max_bytes ? -EMSGSIZE : error;
}
