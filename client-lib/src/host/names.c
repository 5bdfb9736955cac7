#include "client-lib/src/host/names.h"

#include <string.h>

#include "common/utf8.h"

void name_write_hex(char digits[NAME_HEX_DIGITS], uint64_t bits)
{
    for (size_t i = NAME_HEX_DIGITS; i-- > 0; bits >>= 4U)
        digits[i] = "0123456789abcdef"[bits & 15U];
}

static uint64_t fnv1a(const char *text, size_t length)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (uint8_t)text[i]) * UINT64_C(0x100000001b3);
    return hash;
}

void name_from_string(struct name *name, const char *string)
{
    if (!string)
        string = "";
    name->length = strlen(string);
    name->hash = fnv1a(string, name->length);
    if (name->length <= sizeof name->text) {
        memcpy(name->text, string, name->length);
        return;
    }
    size_t kept = utf8_cut(string, sizeof name->text - NAME_HEX_DIGITS - 1);
    memcpy(name->text, string, kept);
    name->text[kept++] = '~';
    name_write_hex(name->text + kept, name->hash);
    name->length = kept + NAME_HEX_DIGITS;
}
