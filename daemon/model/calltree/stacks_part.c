/* Names, labels and nodes are only ever appended, so a save of changes holds the new ones, and then
 * the counts of each node that changed. */
#include <stdlib.h>
#include <string.h>

#include "daemon/model/calltree/stacks.h"

static void save_place(const struct stack_place *place, uint32_t node, struct bytes *out)
{
    /* A new stack is a run of nodes, each one after its parent. */
    bytes_put(out, place->parent == STACKS_ROOT ? 0 : node - place->parent);
    const uint32_t numbers[] = {place->function,    place->file,          place->line,
                                place->line_offset, place->discriminator, place->flags};
    for (size_t i = 0; i < sizeof numbers / sizeof numbers[0]; i++)
        bytes_put(out, numbers[i]);
}

static void restore_place(struct stacks *stacks, struct reader *in)
{
    uint32_t node = stacks->places.count;
    uint32_t back = (uint32_t)reader_bounded(in, node);
    struct stack_place place = {.parent = back ? node - back : STACKS_ROOT};
    uint32_t *const numbers[] = {&place.function,    &place.file,          &place.line,
                                 &place.line_offset, &place.discriminator, &place.flags};
    for (size_t i = 0; i < sizeof numbers / sizeof numbers[0]; i++)
        *numbers[i] = (uint32_t)reader_bounded(in, UINT32_MAX);
    bool nests =
        back ? stacks->nodes[place.parent].depth < FRAME_MAX_CALLS : !(place.flags & CALL_INLINED);
    if (nests && place.function < stacks->names.count && place.file < stacks->names.count &&
        intern_find(&stacks->places, &place, sizeof place) == INTERN_NONE)
        stacks_add_node(stacks, &place);
    else
        reader_fail(in);
}

static void restore_name(struct stacks *stacks, struct reader *in)
{
    struct reader name = reader_blob(in);
    size_t size = (size_t)(name.end - name.at);
    if (intern_find(&stacks->names, name.at, size) == INTERN_NONE)
        stacks_add_name(stacks, name.at, size);
    else
        reader_fail(in);
}

static void save_labels(const struct stacks *stacks, uint32_t first, struct bytes *out)
{
    bytes_put(out, stacks->label_bytes);
    bytes_put(out, stacks->labelled_count - first);
    for (uint32_t i = first; i < stacks->labelled_count; i++) {
        bytes_put(out, stacks->labelled[i]);
        bytes_put(out, stacks->labels[stacks->labelled[i]]);
    }
}

static void restore_labels(struct stacks *stacks, struct reader *in)
{
    stacks->label_bytes = reader_bounded(in, stacks->name_bytes);
    for (uint64_t left = reader_get(in); left > 0 && !in->failed; left--) {
        uint64_t name = reader_get(in);
        uint64_t label = reader_get(in);
        if (name < stacks->names.count && label < stacks->names.count && name != label &&
            stacks->labels[name] == name)
            stacks_add_label(stacks, (uint32_t)name, (uint32_t)label);
        else
            reader_fail(in);
    }
}

/* Each node's counts follow its distance from the one before; 0 ends the list. */
static void save_counts(struct stacks *stacks, bool whole, struct bytes *out)
{
    uint32_t passed = 0;
    for (uint32_t i = 0; i < stacks->places.count; i++) {
        struct stack_node *node = &stacks->nodes[i];
        if ((whole || node->changed) && (node->samples || node->calls)) {
            bytes_put(out, i + 1 - passed);
            bytes_put(out, node->samples);
            bytes_put(out, node->calls);
            passed = i + 1;
        }
        node->changed = false;
    }
    bytes_put(out, 0);
}

static void restore_counts(struct stacks *stacks, struct reader *in)
{
    size_t passed = 0;
    for (size_t step = 0; (step = reader_bounded(in, stacks->places.count - passed)) != 0;) {
        passed += step;
        stacks->nodes[passed - 1].samples = reader_get(in);
        stacks->nodes[passed - 1].calls = reader_get(in);
    }
}

static void mark_saved(struct stacks *stacks)
{
    stacks->saved_names = stacks->names.count;
    stacks->saved_labelled = stacks->labelled_count;
    stacks->saved_nodes = stacks->places.count;
    stacks->changed = false;
}

static void save(void *part, struct saving *saving)
{
    struct stacks *stacks = part;
    struct bytes *out = saving->out;
    bool whole = saving->scope != SAVE_CHANGES;
    bool present = stacks->changed || (whole && (stacks->total || stacks->names.count));
    bytes_put(out, present);
    if (!present)
        return;
    bytes_put(out, stacks->total);
    bytes_put(out, stacks->truncated);
    bytes_put(out, stacks->unplaced);
    bytes_put(out, stacks->saturated);

    uint32_t first_name = whole ? 0 : stacks->saved_names;
    bytes_put(out, stacks->names.count - first_name);
    for (uint32_t i = first_name; i < stacks->names.count; i++) {
        const char *name = intern_text(&stacks->names, i);
        bytes_put_blob(out, name, strlen(name));
    }
    save_labels(stacks, whole ? 0 : stacks->saved_labelled, out);
    uint32_t first_node = whole ? 0 : stacks->saved_nodes;
    bytes_put(out, stacks->places.count - first_node);
    for (uint32_t i = first_node; i < stacks->places.count; i++)
        save_place(&stacks->nodes[i].place, i, out);
    save_counts(stacks, whole, out);
    mark_saved(stacks);
}

static void load(void *part, struct loading *loading)
{
    struct stacks *stacks = part;
    struct reader *in = loading->in;
    if (!reader_get(in))
        return;
    stacks->total = reader_get(in);
    stacks->truncated = reader_get(in);
    stacks->unplaced = reader_get(in);
    stacks->saturated = reader_get(in);
    for (uint64_t left = reader_get(in); left > 0 && !in->failed; left--)
        restore_name(stacks, in);
    restore_labels(stacks, in);
    for (uint64_t left = reader_get(in); left > 0 && !in->failed; left--)
        restore_place(stacks, in);
    restore_counts(stacks, in);
    mark_saved(stacks);
}

static void release(void *part)
{
    struct stacks *stacks = part;
    intern_free(&stacks->names);
    intern_free(&stacks->places);
    free(stacks->nodes);
    free(stacks->labels);
    free(stacks->labelled);
}

const struct part stacks_part = {.version = 1, .save = save, .load = load, .free = release};
