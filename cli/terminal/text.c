#include "cli/terminal/text.h"

#include <langinfo.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>

#include "common/utf8.h"

enum { DOTS = 3, PIECE_BYTES = 12 };

void text_use_locale(void)
{
    setlocale(LC_CTYPE, "");
}

int text_is_control(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || code == 0x61c || code == 0x200e ||
           code == 0x200f || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x206f);
}

/* Spells the next character and moves past it. Returns its width. */
static int spell(const char **text, char piece[PIECE_BYTES])
{
    uint32_t code = 0;
    const char *start = *text;
    size_t size = utf8_decode(start, SIZE_MAX, &code);
    *text += size ? size : 1;
    if (size == 0 || (size == 1 && text_is_control(code)))
        return snprintf(piece, PIECE_BYTES, "\\x%02x", (unsigned char)*start);
    int width = 1;
    if (size > 1)
        width = text_is_control(code) || strcmp(nl_langinfo(CODESET), "UTF-8") != 0
                    ? -1
                    : wcwidth((wchar_t)code);
    if (width < 0)
        return snprintf(piece, PIECE_BYTES, code > 0xffff ? "\\U%08x" : "\\u%04x", code);
    memcpy(piece, start, size);
    piece[size] = '\0';
    return width;
}

int text_fit(char *out, size_t size, const char *text, int columns)
{
    size_t used = 0;
    size_t cut = 0; /* the last place that leaves room for the dots */
    int width = 0;
    int cut_width = 0;
    while (*text) {
        char piece[PIECE_BYTES];
        int piece_width = spell(&text, piece);
        size_t length = strlen(piece);
        if (piece_width > columns - width || used + length >= size) {
            used = cut;
            width = cut_width;
            for (int i = 0; i < DOTS && width < columns && used + 1 < size; i++, width++)
                out[used++] = '.';
            break;
        }
        memcpy(out + used, piece, length + 1);
        used += length;
        width += piece_width;
        if (width <= columns - DOTS && used + DOTS < size) {
            cut = used;
            cut_width = width;
        }
    }
    out[used] = '\0';
    return width;
}

struct text text_safe(const char *text, int columns)
{
    struct text safe;
    text_fit(safe.text, sizeof safe.text, text, columns);
    return safe;
}
