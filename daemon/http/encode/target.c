#include "daemon/http/encode/target.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static struct piece decode(char *text, bool plus_is_space)
{
    char *to = text;
    for (const char *from = text; *from; from++) {
        if (*from == '%' && isxdigit((unsigned char)from[1]) && isxdigit((unsigned char)from[2])) {
            *to++ = (char)strtoul((char[]){from[1], from[2], '\0'}, NULL, 16);
            from += 2;
        } else if (*from == '+' && plus_is_space) {
            *to++ = ' ';
        } else {
            *to++ = *from;
        }
    }
    *to = '\0';
    return (struct piece){text, (size_t)(to - text)};
}

void target_split(char *text, struct target *out)
{
    out->path = decode(strsep(&text, "?"), false);
    out->argument_count = 0;
    while (text && out->argument_count < TARGET_MAX_ARGUMENTS) {
        char *value = strsep(&text, "&");
        if (*value == '\0')
            continue;
        struct argument *argument = &out->arguments[out->argument_count++];
        argument->name = decode(strsep(&value, "="), true);
        argument->value = value ? decode(value, true) : (struct piece){"", 0};
    }
}

const struct piece *target_find(const struct target *target, const char *name)
{
    for (size_t i = 0; i < target->argument_count; i++) {
        if (piece_equals(target->arguments[i].name, name))
            return &target->arguments[i].value;
    }
    return NULL;
}

bool piece_equals(struct piece piece, const char *text)
{
    return piece.size == strlen(text) && memcmp(piece.text, text, piece.size) == 0;
}

bool piece_holds_nul(struct piece piece)
{
    return strlen(piece.text) != piece.size;
}
