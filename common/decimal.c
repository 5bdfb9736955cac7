#include "common/decimal.h"

#include <errno.h>
#include <string.h>

#include "proto/frames/frame.h"

#define EIGHT_DIGITS UINT64_C(100000000)
#define ASCII_ZEROS UINT64_C(0x3030303030303030)

/* The eight digits of a value below 10^8, one a byte, the first in the lowest. Each step halves
 * every lane at once; the multiplications divide by 100 and by 10 exactly in their ranges. */
static inline uint64_t spread_digits(uint32_t value)
{
    uint64_t fours = value / 10000 | (uint64_t)(value % 10000) << 32U;
    uint64_t hundreds = (fours * 10486 >> 20U) & UINT64_C(0x0000007f0000007f);
    uint64_t twos = hundreds | (fours - hundreds * 100) << 16U;
    uint64_t tens = (twos * 103 >> 10U) & UINT64_C(0x000f000f000f000f);
    return tens | (twos - tens * 10) << 8U;
}

static inline char *write_digits(char *at, uint64_t digits, unsigned count)
{
    digits |= ASCII_ZEROS;
    memcpy(at, &digits, sizeof digits);
    return at + count;
}

static inline char *write_leading(char *at, uint32_t value)
{
    if (value < 10) {
        *at = (char)('0' + value);
        return at + 1;
    }
    uint64_t digits = spread_digits(value);
    unsigned zeros = (unsigned)__builtin_ctzll(digits) / 8;
    return write_digits(at, digits >> zeros * 8, 8 - zeros);
}

char *decimal_unsigned(char *at, uint64_t value)
{
    if (value < EIGHT_DIGITS)
        return write_leading(at, (uint32_t)value);
    uint64_t upper = value / EIGHT_DIGITS;
    if (upper < EIGHT_DIGITS) {
        at = write_leading(at, (uint32_t)upper);
    } else {
        at = write_leading(at, (uint32_t)(upper / EIGHT_DIGITS));
        at = write_digits(at, spread_digits((uint32_t)(upper % EIGHT_DIGITS)), 8);
    }
    return write_digits(at, spread_digits((uint32_t)(value % EIGHT_DIGITS)), 8);
}

/* The three digits of each number below 1000, and how many are left without trailing zeros. */
/* clang-format off */
#define ONE(a, b, c) {{'0' + (a), '0' + (b), '0' + (c)}, (c) ? 3 : (b) ? 2 : (a) != 0}
#define TEN(a, b) ONE(a, b, 0), ONE(a, b, 1), ONE(a, b, 2), ONE(a, b, 3), ONE(a, b, 4), \
                  ONE(a, b, 5), ONE(a, b, 6), ONE(a, b, 7), ONE(a, b, 8), ONE(a, b, 9)
#define HUNDRED(a) TEN(a, 0), TEN(a, 1), TEN(a, 2), TEN(a, 3), TEN(a, 4), \
                   TEN(a, 5), TEN(a, 6), TEN(a, 7), TEN(a, 8), TEN(a, 9)
/* clang-format on */
static const struct group {
    char digits[3];
    uint8_t significant;
} groups[] = {HUNDRED(0), HUNDRED(1), HUNDRED(2), HUNDRED(3), HUNDRED(4),
              HUNDRED(5), HUNDRED(6), HUNDRED(7), HUNDRED(8), HUNDRED(9)};

/* The point and what follows it. Each group is copied whole, and its last byte then overwritten. */
__attribute__((always_inline)) static inline char *write_fraction(char *at, uint32_t ns)
{
    uint32_t us = ns / 1000;
    uint32_t ms = ns / 1000000;
    const struct group *first = &groups[ms];
    const struct group *second = &groups[us - ms * 1000];
    const struct group *third = &groups[ns - us * 1000];
    *at = '.';
    memcpy(at + 1, first, sizeof *first);
    memcpy(at + 4, second, sizeof *second);
    memcpy(at + 7, third, sizeof *third);
    if (__builtin_expect(third != groups, 1))
        return at + 7 + third->significant;
    if (second != groups)
        return at + 4 + second->significant;
    return first != groups ? at + 1 + first->significant : at;
}

__attribute__((always_inline)) static inline char *write_seconds(char *at, uint64_t ns)
{
    if (__builtin_expect(ns >= NS_PER_S, 0))
        return write_fraction(decimal_unsigned(at, ns / NS_PER_S), (uint32_t)(ns % NS_PER_S));
    *at = '0';
    return write_fraction(at + 1, (uint32_t)ns);
}

char *decimal_seconds(char *at, uint64_t ns)
{
    return write_seconds(at, ns);
}

char *decimal_busy_seconds(char *at, const struct bin *bins, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        at = write_seconds(at, bins[i].busy_ns);
        *at++ = ',';
    }
    return at;
}

static uint64_t write_sign(char **at, int64_t value)
{
    if (value >= 0)
        return (uint64_t)value;
    *(*at)++ = '-';
    return 0 - (uint64_t)value;
}

char *decimal_signed(char *at, int64_t value)
{
    uint64_t magnitude = write_sign(&at, value);
    return decimal_unsigned(at, magnitude);
}

char *decimal_signed_seconds(char *at, int64_t ns)
{
    uint64_t magnitude = write_sign(&at, ns);
    return decimal_seconds(at, magnitude);
}

void append_unsigned(struct bytes *out, uint64_t value)
{
    char *at = (char *)bytes_reserve(out, DECIMAL_MAX_BYTES);
    out->size += (size_t)(decimal_unsigned(at, value) - at);
}

void append_signed(struct bytes *out, int64_t value)
{
    char *at = (char *)bytes_reserve(out, DECIMAL_MAX_BYTES);
    out->size += (size_t)(decimal_signed(at, value) - at);
}

void append_seconds(struct bytes *out, int64_t ns)
{
    char *at = (char *)bytes_reserve(out, DECIMAL_MAX_BYTES);
    out->size += (size_t)(decimal_signed_seconds(at, ns) - at);
}

void append_text(struct bytes *out, const char *text)
{
    bytes_append(out, text, strlen(text));
}

int decimal_parse(const char *text, uint64_t *out)
{
    if (*text == '\0' || text[strspn(text, "0123456789")] != '\0')
        return -EINVAL;
    uint64_t value = 0;
    for (; *text; text++) {
        if (__builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, *text - '0', &value))
            return -ERANGE;
    }
    *out = value;
    return 0;
}
