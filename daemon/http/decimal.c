#include "daemon/http/decimal.h"

#include <errno.h>
#include <string.h>

#include "proto/frame.h"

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

char *decimal_seconds(char *at, uint64_t ns)
{
    uint32_t fraction = (uint32_t)ns;
    if (ns < NS_PER_S) {
        *at++ = '0';
    } else {
        at = decimal_unsigned(at, ns / NS_PER_S);
        fraction = (uint32_t)(ns % NS_PER_S);
    }
    if (fraction == 0)
        return at;
    *at++ = '.';
    *at++ = (char)('0' + fraction / (uint32_t)EIGHT_DIGITS);
    uint64_t digits = spread_digits(fraction % (uint32_t)EIGHT_DIGITS);
    return digits ? write_digits(at, digits, 8 - (unsigned)__builtin_clzll(digits) / 8) : at;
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
