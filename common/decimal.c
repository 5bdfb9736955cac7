#include "common/decimal.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/numbers.h"

char *decimal_unsigned(char *at, uint64_t value)
{
    char *end = at + 1;
    for (uint64_t rest = value; rest >= 10; rest /= 10)
        end++;
    for (char *digit = end; digit > at; value /= 10)
        *--digit = (char)('0' + value % 10);
    return end;
}

/* "000" to "999". Working out each digit makes a reply of 1,000 bins cost half as much again. */
#define TEN(s) s "0" s "1" s "2" s "3" s "4" s "5" s "6" s "7" s "8" s "9"
/* clang-format off */
#define HUNDRED(s) TEN(s "0") TEN(s "1") TEN(s "2") TEN(s "3") TEN(s "4") \
                   TEN(s "5") TEN(s "6") TEN(s "7") TEN(s "8") TEN(s "9")
static const char groups[] = HUNDRED("0") HUNDRED("1") HUNDRED("2") HUNDRED("3") HUNDRED("4")
                             HUNDRED("5") HUNDRED("6") HUNDRED("7") HUNDRED("8") HUNDRED("9");
/* clang-format on */

char *decimal_seconds(char *at, uint64_t ns)
{
    if (ns < NS_PER_S) {
        *at++ = '0';
    } else {
        at = decimal_unsigned(at, ns / NS_PER_S);
        ns %= NS_PER_S;
    }
    size_t us = (uint32_t)ns / 1000, ms = (uint32_t)ns / 1000000;
    *at = '.';
    /* Four bytes are one move. The next group overwrites the last of them. */
    memcpy(at + 1, groups + 3 * ms, 4);
    memcpy(at + 4, groups + 3 * (us - ms * 1000), 4);
    memcpy(at + 7, groups + 3 * (ns - us * 1000), 4);
    for (at += 9; *at == '0';)
        at--;
    return at + (*at != '.');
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

void append_format(struct bytes *out, const char *format, ...)
{
    size_t size = 0;
    do {
        char *at = (char *)bytes_reserve(out, size + 1);
        va_list arguments;
        va_start(arguments, format);
        size = (size_t)max_i64(vsnprintf(at, out->capacity - out->size, format, arguments), 0);
        va_end(arguments);
    } while (size >= out->capacity - out->size);
    out->size += size;
}

int decimal_parse(const char *text, uint64_t *out)
{
    if (*text == '\0' || text[strspn(text, "0123456789")] != '\0')
        return -EINVAL;
    errno = 0;
    *out = strtoull(text, NULL, 10);
    return -errno;
}
