#include "common/csv.h"

#include <string.h>

#include "common/decimal.h"

void csv_append_text(struct bytes *out, const char *text)
{
    /* In some locales a spreadsheet also splits at semicolons and tabs. */
    bool quoted = strpbrk(text, "\",;\t\r\n") != NULL;
    if (quoted)
        append_text(out, "\"");
    if (strspn(text + strspn(text, " "), "=+-@\t\r\n") > 0)
        append_text(out, "'");
    for (; *text; text++) {
        if (*text == '"')
            append_text(out, "\"");
        bytes_append(out, text, 1);
    }
    if (quoted)
        append_text(out, "\"");
}
