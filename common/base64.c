#include "common/base64.h"

#include <string.h>

static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void base64_encode(struct bytes *out, const uint8_t *data, size_t size)
{
    uint8_t *at = bytes_reserve(out, size / 3 * 4 + 4);
    for (size_t i = 0; i < size; i += 3) {
        uint32_t bits = 0;
        for (size_t k = 0; k < 3; k++)
            bits = bits << 8U | (i + k < size ? data[i + k] : 0U);
        for (unsigned k = 0; k < 4; k++)
            *at++ = i + k <= size ? (uint8_t)digits[bits >> (18 - 6 * k) & 63U] : '=';
    }
    out->size = (size_t)(at - out->data);
}

void base64_decode(struct bytes *out, const char *text)
{
    size_t size = strspn(text, digits);
    uint8_t *at = bytes_reserve(out, size);
    uint32_t bits = 0;
    for (size_t i = 0; i < size; i++) {
        bits = bits << 6U | (uint32_t)(strchr(digits, text[i]) - digits);
        if (i % 4 > 0)
            *at++ = (uint8_t)(bits >> (6 - 2 * (i % 4)));
    }
    out->size = (size_t)(at - out->data);
}
