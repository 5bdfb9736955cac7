/* Each list of a tree is appended to, so a save of changes holds their ends. */
#include "daemon/model/calltree/calltree_part.h"

#include <string.h>

#include "common/numbers.h"
#include "common/utf8.h"

/* A section starts with these flags plus a multiple of SAVED_COST, which is the weights' cost. */
enum { SAVED_PRESENT = 1, SAVED_REPLACES = 2, SAVED_SATURATED = 4, SAVED_COST = 8 };

/* Cleaning makes at most three bytes of one. */
enum { NAME_MAX_BYTES = 3 * FRAME_MAX_TEXT_BYTES };

#define PLACE(member) FIELD(struct calltree_place, member)

static const struct field place_fields[] = {
    PLACE(function),      PLACE(file),  PLACE(line), PLACE(line_offset),
    PLACE(discriminator), PLACE(flags), {0}};

static bool names_a_function(const struct calltree *tree, uint64_t name)
{
    return name < tree->names.count && intern_text(&tree->names, (uint32_t)name)[0];
}

static bool load_place(struct calltree *tree, struct reader *in)
{
    uint32_t node = tree->places.count;
    uint32_t back = (uint32_t)reader_bounded(in, node);
    struct calltree_place place = {.parent = back ? node - back : CALLTREE_ROOT};
    fields_load(&place, place_fields, in);
    bool nests =
        back ? tree->nodes[place.parent].depth < FRAME_MAX_CALLS : !(place.flags & CALL_INLINED);
    return nests && names_a_function(tree, place.function) && place.file < tree->names.count &&
           place.line_offset <= UINT16_MAX && place.flags <= CALLTREE_FLAGS &&
           calltree_add_node(tree, &place) == node;
}

static bool load_name(struct calltree *tree, struct reader *in)
{
    struct reader blob = reader_blob(in);
    const char *name = (const char *)blob.at;
    size_t size = (size_t)(blob.end - blob.at);
    for (size_t i = 0, length = 0; i < size; i += length)
        if (!name[i] || (length = utf8_decode(name + i, size - i, &(uint32_t){0})) == 0)
            return false;
    uint32_t next = tree->names.count;
    return !in->failed && size <= NAME_MAX_BYTES &&
           calltree_add_name(tree, name, size, false) == next;
}

static bool load_label(struct calltree *tree, struct reader *in)
{
    uint64_t name = reader_get(in);
    uint64_t label = reader_get(in);
    if (!names_a_function(tree, name) || !names_a_function(tree, label))
        return false;
    calltree_add_label(tree, (uint32_t)name, (uint32_t)label);
    return true;
}

static void load_list(struct calltree *tree, struct reader *in,
                      bool (*load_one)(struct calltree *tree, struct reader *in))
{
    for (uint64_t left = reader_get(in); left > 0 && !in->failed; left--)
        if (!load_one(tree, in))
            reader_fail(in);
}

static void save_nodes(const struct calltree *tree, struct calltree_counts from, struct bytes *out)
{
    bytes_put(out, tree->names.count - from.names);
    for (size_t i = from.names; i < tree->names.count; i++) {
        const char *name = intern_text(&tree->names, (uint32_t)i);
        bytes_put_blob(out, name, strlen(name));
    }
    bytes_put(out, tree->label_bytes);
    bytes_put(out, tree->labelled_count - from.labelled);
    for (size_t i = from.labelled; i < tree->labelled_count; i++) {
        bytes_put(out, tree->labelled[i]);
        bytes_put(out, tree->labels[tree->labelled[i]]);
    }
    bytes_put(out, tree->places.count - from.nodes);
    for (size_t i = from.nodes; i < tree->places.count; i++) {
        /* A new stack is a run of nodes, each one after its parent. */
        const struct calltree_place *place = &tree->nodes[i].place;
        bytes_put(out, place->parent == CALLTREE_ROOT ? 0 : i - place->parent);
        fields_save(place, place_fields, out);
    }
}

void calltree_part_load_nodes(struct calltree *tree, struct reader *in)
{
    load_list(tree, in, load_name);
    tree->label_bytes = reader_bounded(in, tree->name_bytes);
    load_list(tree, in, load_label);
    load_list(tree, in, load_place);
}

/* A weight is its node plus one (so the root is 0) and its amount. The node's two lowest bits say
 * whether it was cut, and whether a slice, an owner and a kind follow that differ from the last. */
static void save_weights(const struct calltree *tree, size_t first, struct bytes *out)
{
    const struct calltree_weight *last = &(struct calltree_weight){0};
    bytes_put(out, tree->weight_count - first);
    for (size_t i = first; i < tree->weight_count; i++) {
        const struct calltree_weight *weight = &tree->weights[i];
        bool differs = weight->last_s != last->last_s || weight->shift != last->shift ||
                       weight->process != last->process || weight->thread != last->thread ||
                       weight->kind != last->kind;
        bytes_put(out, (uint64_t)(weight->node + 1) << 2U | (uint64_t)weight->cut << 1U | differs);
        if (differs) {
            bytes_put_signed(out, (int64_t)weight->last_s - last->last_s);
            bytes_put(out, weight->shift);
            bytes_put(out, weight->process);
            bytes_put(out, weight->thread);
            bytes_put(out, weight->kind);
        }
        bytes_put(out, weight->amount);
        last = weight;
    }
}

static void load_weights(struct calltree *tree, struct reader *in)
{
    struct calltree_weight weight = {0};
    for (uint64_t left = reader_get(in); left > 0 && !in->failed; left--) {
        uint64_t head = reader_bounded(in, (size_t)tree->places.count << 2U | 3U);
        weight.node = (uint32_t)(head >> 2U) - 1;
        weight.cut = (head & 2U) != 0;
        if (head & 1U) {
            int64_t last_s = wrapping_add(weight.last_s, reader_signed(in));
            if (last_s < 0 || last_s > UINT32_MAX)
                reader_fail(in);
            weight.last_s = (uint32_t)last_s;
            weight.shift = (uint8_t)reader_bounded(in, CALLTREE_ALL_THE_PAST);
            weight.process = (uint32_t)reader_bounded(in, UINT32_MAX);
            weight.thread = (uint16_t)reader_bounded(in, UINT16_MAX);
            weight.kind = reader_bounded(in, WEIGHT_KINDS - 1) & 0x7fU;
        }
        weight.amount = reader_get(in);
        calltree_add_weight(tree, weight);
    }
}

size_t calltree_part_bytes(const struct calltree *tree, size_t *weight_bytes)
{
    struct bytes out = {0};
    save_weights(tree, 0, &out);
    *weight_bytes = out.size;
    bytes_put(&out, SAVED_PRESENT + tree->weight_cost * SAVED_COST);
    save_nodes(tree, (struct calltree_counts){0}, &out);
    size_t size = out.size;
    bytes_free(&out);
    return size;
}

static void mark_saved(struct calltree *tree)
{
    tree->saved = (struct calltree_counts){tree->names.count, tree->labelled_count,
                                           tree->places.count, tree->weight_count};
    tree->renumbered = false;
}

static void save(void *part, struct saving *saving)
{
    struct calltree *tree = part;
    bool whole = saving->scope != SAVE_CHANGES || tree->renumbered;
    if (whole)
        tree->saved = (struct calltree_counts){0};
    /* Nothing else grows without a weight. */
    if (tree->weight_count == tree->saved.weights)
        return;
    if (whole)
        calltree_compact(tree, CALLTREE_MAX_WEIGHTS);
    else
        calltree_compact_news(tree);
    bytes_put(saving->out, SAVED_PRESENT + (whole ? SAVED_REPLACES : 0U) +
                               (tree->saturated ? SAVED_SATURATED : 0U) +
                               tree->weight_cost * SAVED_COST);
    save_nodes(tree, tree->saved, saving->out);
    save_weights(tree, tree->saved.weights, saving->out);
    mark_saved(tree);
}

static void load(void *part, struct loading *loading)
{
    struct calltree *tree = part;
    size_t flags = reader_bounded(loading->in, (size_t)CALLTREE_MAX_WEIGHTS * SAVED_COST);
    if (flags & SAVED_REPLACES)
        calltree_free(tree);
    tree->saturated = flags & SAVED_SATURATED;
    tree->weight_cost = flags / SAVED_COST;
    calltree_part_load_nodes(tree, loading->in);
    load_weights(tree, loading->in);
    mark_saved(tree);
}

static void release(void *part)
{
    calltree_free(part);
}

const struct part calltree_part = {.version = 1, .save = save, .load = load, .free = release};
