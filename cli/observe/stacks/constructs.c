#include "cli/observe/stacks/constructs.h"

#include "cli/observe/stacks/truncation.h"
#include "common/bytes.h"
#include "common/numbers.h"
#include "proto/frames/regions.h"

static const struct frame_weight mark = {.kind = WEIGHT_CONSTRUCT};

enum { PLACES_BYTES = 2 * sizeof(uint64_t), MOST_WAITING_BYTES = 32 << 20 };

void constructs_add(struct collector *collector, const uint64_t places[2], const char *name,
                    size_t size)
{
    char key[PLACES_BYTES + FRAME_MAX_TEXT_BYTES];
    size = strnlen(name, (size_t)min_i64((int64_t)size, FRAME_MAX_TEXT_BYTES));
    memcpy(mempcpy(key, places, PLACES_BYTES), name, size);
    if (places[0] && size)
        stacks_add(&collector->stacks, key, PLACES_BYTES + size, 0, mark, MOST_WAITING_BYTES);
}

/* GCC names the body after its function. A C++ name goes without its parameters. */
static size_t function_size(const char *function)
{
    size_t size = strnlen(function, FRAME_MAX_TEXT_BYTES);
    const char *suffix = strstr(function, " [clone ");
    suffix = suffix ? suffix : strstr(function, "._omp_fn.");
    size = suffix && suffix > function ? (size_t)min_i64(suffix - function, (int64_t)size) : size;
    size_t end = size;
    while (end > 0 && function[end - 1] != ')')
        end--;
    for (int depth = 0; end-- > 1;)
        if ((depth += (function[end] == ')') - (function[end] == '(')) == 0)
            return end;
    return size;
}

void constructs_name(struct resolver *resolver, const struct stack *stack, struct stacks *batch)
{
    struct named_place place;
    /* A stripped library still names the function that starts the team, if it exports it. */
    bool is_own = resolver_place(resolver, stack->key[0], &place);
    if (!is_own && !(stack->key[1] && resolver_place(resolver, stack->key[1], &place)))
        return;
    struct bytes frame = {0};
    struct frame_place fixed = {.line = is_own ? place.line : 0};
    bytes_append(&frame, &fixed, sizeof fixed);
    bytes_append(&frame, stack->key + 2, stack->size - PLACES_BYTES);
    bytes_append(&frame, "", 1);
    bytes_append(&frame, place.function, function_size(place.function));
    bytes_append(&frame, "", 1);
    bytes_append(&frame, place.file, fixed.line ? strlen(place.file) : 0);
    if (!truncation_has_struck())
        stacks_add(batch, frame.data, frame.size, 0, mark, SIZE_MAX);
    bytes_free(&frame);
}
