/* A name as it travels: no longer than FRAME_MAX_TEXT_BYTES, and with no terminator. */
#ifndef CLIENT_HOST_NAMES_H
#define CLIENT_HOST_NAMES_H

#include "client-lib/src/host/common.h"
#include "proto/frames/frame.h"

struct name {
    uint64_t hash;
    size_t length;
    char text[FRAME_MAX_TEXT_BYTES];
};

/* A string that is too long is cut, and ends in a hash of the whole. NULL counts as empty. */
void name_from_string(struct name *name, const char *string);

enum { NAME_HEX_DIGITS = 16 };
void name_write_hex(char digits[NAME_HEX_DIGITS], uint64_t bits);

#endif
