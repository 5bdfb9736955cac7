/* Reading UTF-8. It needs nothing but the compiler, so the client library can use it too. */
#ifndef COMMON_UTF8_H
#define COMMON_UTF8_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

static inline bool utf8_continues(char byte)
{
    return ((uint8_t)byte & 0xc0U) == 0x80;
}

/* Reads the character at `text`, and returns its length; 0 if it is malformed, overlong or a
 * surrogate. `left` is at least 1, and may be SIZE_MAX for text that ends in a NUL. */
static inline size_t utf8_decode(const char *text, size_t left, uint32_t *code)
{
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    uint8_t lead = (uint8_t)text[0];
    *code = lead;
    if (lead < 0x80)
        return 1;
    size_t size = 2U + (lead >= 0xe0) + (lead >= 0xf0);
    if (lead < 0xc0 || lead > 0xf4 || size > left)
        return 0;
    *code &= 0x7fU >> size;
    for (size_t i = 1; i < size; i++) {
        if (!utf8_continues(text[i]))
            return 0;
        *code = *code << 6U | ((uint8_t)text[i] & 0x3fU);
    }
    bool surrogate = *code >= 0xd800 && *code < 0xe000;
    return *code < least[size] || *code > 0x10ffff || surrogate ? 0 : size;
}

/* Where to cut text at or just before text[at], so that no character is split. */
static inline size_t utf8_cut(const char *text, size_t at)
{
    for (int back = 0; back < 3 && at > 0 && utf8_continues(text[at]); back++)
        at--;
    return at;
}

#endif
