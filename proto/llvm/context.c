#include "proto/llvm/context.h"

#include <inttypes.h>
#include <string.h>

#include "common/alloc.h"
#include "proto/llvm/number.h"

#define SEPARATOR " @ "

struct frame {
    const char *name;
    size_t name_length;
    struct profile_location location;
    const char *rest; /* the next frame, or NULL */
};

static struct frame read_frame(const char *text)
{
    struct frame frame = {.name = text};
    const char *end = text, *colon = NULL;
    for (; end[1] && (*end != ' ' || strncmp(end, SEPARATOR, strlen(SEPARATOR)) != 0); end++)
        if (*end == ':')
            colon = end;
    frame.name_length = (size_t)(end - text);
    if (!end[1])
        return frame;
    frame.rest = end + strlen(SEPARATOR);
    struct profile_location location;
    const char *at = colon ? colon + 1 : NULL;
    if (at && profile_scan_location(&at, &location) == 0 && at == end) {
        frame.name_length = (size_t)(colon - text);
        frame.location = location;
    }
    return frame;
}

char *profile_context_normalize(const char *context)
{
    /* A frame grows by ":0" at most, which is shorter than its separator. */
    char *normal = alloc_zeroed(2 * strlen(context) + 1, 1);
    char *out = stpcpy(normal, "[");
    struct frame frame = read_frame(context + 1);
    for (; frame.rest; frame = read_frame(frame.rest)) {
        out = mempcpy(out, frame.name, frame.name_length);
        out += sprintf(out, ":%" PRIu32, frame.location.offset);
        if (frame.location.discriminator)
            out += sprintf(out, ".%" PRIu32, frame.location.discriminator);
        out = stpcpy(out, SEPARATOR);
    }
    stpcpy(out, frame.name);
    return normal;
}

static int compare_frames(const struct frame *left, const struct frame *right)
{
    bool shorter = left->name_length < right->name_length;
    int order = memcmp(left->name, right->name, shorter ? left->name_length : right->name_length);
    if (order)
        return order;
    if (left->name_length != right->name_length)
        return shorter ? -1 : 1;
    uint64_t a = profile_location_rank(left->location), b = profile_location_rank(right->location);
    return (a > b) - (a < b);
}

int profile_context_compare(const char *left, const char *right)
{
    for (left++, right++; left && right;) {
        struct frame a = read_frame(left), b = read_frame(right);
        int order = compare_frames(&a, &b);
        if (order)
            return order;
        left = a.rest;
        right = b.rest;
    }
    return (left != NULL) - (right != NULL);
}
