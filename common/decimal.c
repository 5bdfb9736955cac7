#include "common/decimal.h"

#include <errno.h>
#include <string.h>

enum { FRACTION_DIGITS = 9, NS_IN_SECOND = 1000000000 };

char *decimal_unsigned(char *at, uint64_t value)
{
    char *end = at + 1;
    for (uint64_t rest = value; rest >= 10; rest /= 10)
        end++;
    for (char *digit = end; digit > at; value /= 10)
        *--digit = (char)('0' + value % 10);
    return end;
}

char *decimal_seconds(char *at, uint64_t ns)
{
    uint32_t fraction = (uint32_t)(ns % NS_IN_SECOND);
    at = decimal_unsigned(at, ns / NS_IN_SECOND);
    if (fraction == 0)
        return at;
    *at = '.';
    for (int place = FRACTION_DIGITS; place > 0; place--, fraction /= 10)
        at[place] = (char)('0' + fraction % 10);
    for (at += FRACTION_DIGITS; *at == '0';)
        at--;
    return at + 1;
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
