/* The numbers in a profile's text. Each function moves *text past what it reads. -EINVAL: there is
 * no number. -ERANGE: it is too large. */
#ifndef PROTO_LLVM_NUMBER_H
#define PROTO_LLVM_NUMBER_H

#include <errno.h>

#include "proto/llvm/profile.h"

static inline bool profile_is_digit(char character)
{
    return character >= '0' && character <= '9';
}

/* Unlike strtoull, this takes no sign or blank. */
static inline int profile_scan_number(const char **text, uint64_t most, uint64_t *number)
{
    const char *at = *text;
    uint64_t value = 0;
    bool overflow = false;
    for (; profile_is_digit(*at); at++)
        overflow |= __builtin_mul_overflow(value, 10, &value) ||
                    __builtin_add_overflow(value, *at - '0', &value);
    int status = at == *text ? -EINVAL : overflow || value > most ? -ERANGE : 0;
    *text = at;
    *number = value;
    return status;
}

/* OFFSET[.DISCRIMINATOR] */
static inline int profile_scan_location(const char **text, struct profile_location *location)
{
    uint64_t offset, discriminator = 0;
    int status = profile_scan_number(text, UINT32_MAX, &offset);
    if (status == 0 && **text == '.') {
        ++*text;
        status = profile_scan_number(text, UINT32_MAX, &discriminator);
    }
    *location = (struct profile_location){(uint32_t)offset, (uint32_t)discriminator};
    return status;
}

#endif
