#include "common/text.h"

#include "common/bytes.h"
#include "common/utf8.h"

char *text_clean(const char *text, size_t size)
{
    static const char replacement[] = "\xef\xbf\xbd";
    struct bytes clean = {0};
    for (size_t i = 0; i < size;) {
        size_t length = text[i] ? utf8_decode(text + i, size - i, &(uint32_t){0}) : 0;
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
