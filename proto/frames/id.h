/* A stream's id as text: 32 hexadecimal digits in lower case. */
#ifndef PROTO_FRAMES_ID_H
#define PROTO_FRAMES_ID_H

#include <stdbool.h>
#include <string.h>

#include "proto/frames/frame.h"

#define ID_DIGITS "0123456789abcdef"

struct id_text {
    char text[2 * FRAME_ID_BYTES + 1];
};

static inline struct id_text id_format(const uint8_t id[FRAME_ID_BYTES])
{
    struct id_text out = {""};
    for (size_t i = 0; i < FRAME_ID_BYTES; i++) {
        out.text[2 * i] = ID_DIGITS[id[i] / 16];
        out.text[2 * i + 1] = ID_DIGITS[id[i] % 16];
    }
    return out;
}

/* False, and nothing written, unless the text is an id. */
static inline bool id_parse(const char *text, uint8_t id[FRAME_ID_BYTES])
{
    static const char digits[] = ID_DIGITS;
    if (strspn(text, digits) != 2 * FRAME_ID_BYTES || text[2 * FRAME_ID_BYTES])
        return false;
    for (size_t i = 0; i < FRAME_ID_BYTES; i++)
        id[i] = (uint8_t)((strchr(digits, text[2 * i]) - digits) * 16 +
                          (strchr(digits, text[2 * i + 1]) - digits));
    return true;
}

#endif
