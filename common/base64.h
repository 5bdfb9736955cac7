#ifndef COMMON_BASE64_H
#define COMMON_BASE64_H

#include "common/bytes.h"

/* Both append. The text is padded, as in RFC 4648, and gets no terminator. */
void base64_encode(struct bytes *out, const uint8_t *data, size_t size);
/* Stops at the first character that is not a digit of it. */
void base64_decode(struct bytes *out, const char *text);

#endif
