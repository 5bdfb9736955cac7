#include "common/text.h"

#include "common/bytes.h"

/* The length of the well-formed character at `at` (Unicode, table 3-7), or 0. */
static size_t character_size(const uint8_t *at, size_t left)
{
    uint8_t lead = at[0];
    if (lead < 0x80)
        return lead != 0;
    size_t size = 2U + (lead >= 0xe0) + (lead >= 0xf0);
    if (lead < 0xc2 || lead > 0xf4 || size > left)
        return 0;
    for (size_t i = 1; i < size; i++)
        if ((at[i] & 0xc0U) != 0x80)
            return 0;
    bool overlong = (lead == 0xe0 && at[1] < 0xa0) || (lead == 0xf0 && at[1] < 0x90);
    bool no_character = (lead == 0xed && at[1] > 0x9f) || (lead == 0xf4 && at[1] > 0x8f);
    return overlong || no_character ? 0 : size;
}

char *text_clean(const char *text, size_t size)
{
    static const char replacement[] = "\xef\xbf\xbd";
    struct bytes clean = {0};
    for (size_t i = 0; i < size;) {
        size_t length = character_size((const uint8_t *)text + i, size - i);
        if (length)
            bytes_append(&clean, text + i, length);
        else
            bytes_append(&clean, replacement, sizeof replacement - 1);
        i += length ? length : 1;
    }
    bytes_append(&clean, "", 1);
    bytes_trim(&clean);
    return (char *)clean.data;
}
