/* Samples and call targets that the program counts itself. */
#include <string.h>

#include "client-lib/src/api/lifetime.h"
#include "client-lib/src/session/link.h"

static_assert((int)MILLIMON_INLINED == (int)CALL_INLINED, "the flag travels as it is");

/* A frame is too much for a small thread's stack, so there is one,
 * used under the session's lock. It fills from the end, so that the outermost levels give way. */
static char buffer[LINK_BATCH_BYTES];

static void prepend(size_t *start, const void *data, size_t size)
{
    *start -= size;
    memcpy(buffer + *start, data, size);
}

static bool prepend_level(size_t *start, const millimon_location *at, bool is_callee)
{
    struct name function, file;
    name_from_string(&function, at->function && at->function[0] ? at->function : "(unknown)");
    name_from_string(&file, at->file);
    uint32_t offset = at->line > at->function_line ? at->line - at->function_line : 0;
    struct frame_call call = {
        .line = at->line,
        .line_offset = offset & UINT16_MAX, /* as LLVM does when it looks a line up */
        .discriminator = at->discriminator,
        .function_bytes = (uint16_t)function.length,
        .file_bytes = (uint16_t)file.length,
        .flags = (at->flags & CALL_INLINED) | (at->line || is_callee ? 0 : CALL_NO_LINES),
    };
    if (sizeof(struct frame_sample) + sizeof call + function.length + file.length > *start)
        return false;
    prepend(start, file.text, file.length);
    prepend(start, function.text, function.length);
    prepend(start, &call, sizeof call);
    return true;
}

static void record(const millimon_location *stack, size_t depth, uint64_t weight, uint32_t flags)
{
    if (!stack || depth == 0 || weight == 0 || !lifetime_enter(STACK_PLACE))
        return;
    struct frame_sample sample = {.weight = weight, .flags = flags};
    size_t start = sizeof buffer;
    lock_take(&session.lock);
    while (sample.depth < depth && sample.depth < FRAME_MAX_CALLS &&
           prepend_level(&start, &stack[depth - 1 - sample.depth],
                         (flags & SAMPLE_IS_CALL) && sample.depth == 0))
        sample.depth++;
    prepend(&start, &sample, sizeof sample);
    session_record(buffer + start, FRAME_SAMPLE, sizeof buffer - start);
    lock_release(&session.lock);
    if (sample.depth < depth)
        session_refuse();
    session_leave();
}

void millimon_sample_line(const millimon_location *at, uint64_t weight)
{
    record(at, 1, weight, 0);
}

void millimon_sample_stack(const millimon_location *stack, size_t depth, uint64_t weight)
{
    record(stack, depth, weight, 0);
}

void millimon_sample_call(const millimon_location *from, const char *target, uint64_t weight)
{
    if (from)
        record((const millimon_location[]){*from, {.function = target}}, 2, weight, SAMPLE_IS_CALL);
}
