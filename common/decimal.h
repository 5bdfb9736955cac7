/* Exact decimal text, without the locale. A reply has thousands of numbers, and printf would take
 * most of its time. */
#ifndef COMMON_DECIMAL_H
#define COMMON_DECIMAL_H

#include "common/bytes.h"

/* Room for any number here and a few bytes after it. */
enum { DECIMAL_MAX_BYTES = 32 };

/* Each needs DECIMAL_MAX_BYTES of room, adds no terminator and returns the end of its text. */
char *decimal_unsigned(char *at, uint64_t value);
char *decimal_signed(char *at, int64_t value);
/* Nanoseconds as seconds, without trailing zeros. */
char *decimal_seconds(char *at, uint64_t ns);
char *decimal_signed_seconds(char *at, int64_t ns);

/* Single numbers, appended to a buffer. */
void append_unsigned(struct bytes *out, uint64_t value);
void append_signed(struct bytes *out, int64_t value);
void append_seconds(struct bytes *out, int64_t ns);
void append_text(struct bytes *out, const char *text);

/* By printf, where speed does not matter. A NUL follows the text, beyond `size`. */
void append_format(struct bytes *out, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Reads nothing but digits. Returns 0, -EINVAL, or -ERANGE and sets UINT64_MAX. */
int decimal_parse(const char *text, uint64_t *out);

#endif
