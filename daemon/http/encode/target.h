/* A request's target, split and percent-decoded. libmicrohttpd's own decoding cuts a path at %00
 * and cannot be fuzzed apart from a server. */
#ifndef HTTP_ENCODE_TARGET_H
#define HTTP_ENCODE_TARGET_H

#include <stdbool.h>
#include <stddef.h>

/* More than any route accepts, so a target that has more is wrong within those that are kept. */
enum { TARGET_MAX_ARGUMENTS = 48 };

/* Terminated, but it may hold NULs too. */
struct piece {
    const char *text;
    size_t size;
};

struct argument {
    struct piece name, value; /* without an = the value is empty */
};

struct target {
    struct piece path;
    struct argument arguments[TARGET_MAX_ARGUMENTS];
    size_t argument_count;
};

/* Decodes `text` in place, and the result points into it. A stray % stands for itself. */
void target_split(char *text, struct target *out);

/* The value of the first argument of that name, or NULL. */
const struct piece *target_find(const struct target *target, const char *name);

bool piece_equals(struct piece piece, const char *text);
bool piece_holds_nul(struct piece piece);

#endif
