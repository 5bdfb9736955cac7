#include "cli/bench/script.h"

#include <string.h>

#include "common/alloc.h"

#define ARGUMENTS " \"$@\""
#define BLANKS " \t\r\n"

/* A copied cache would lead back to the originals. The variant's flags come last, so they win. */
static const char cmake_script[] =
    "if [ -e build/CMakeCache.txt ]; then rm -rf build; fi\n"
    "flags=\"-O3 -DNDEBUG $MILLIMON_BENCH_FLAGS\"\n"
    "cmake -S . -B build --no-warn-unused-cli -DCMAKE_BUILD_TYPE=Release"
    " \"-DCMAKE_C_FLAGS_RELEASE=$flags\" \"-DCMAKE_CXX_FLAGS_RELEASE=$flags\""
    " \"-DCMAKE_Fortran_FLAGS_RELEASE=$flags\" \"$@\" &&\n"
    "cmake --build build --config Release";

struct outline {
    bool places_arguments; /* it has $@ where the shell expands it */
    bool is_closed;        /* a word after it would be a comment, or a command of its own */
};

static struct outline outline_of(const char *command)
{
    struct outline outline = {0};
    char quote = '\0';
    for (const char *at = command; *at; at++) {
        if (!quote && *at == '#' && (at == command || strchr(BLANKS ";&|", at[-1]))) {
            at += strcspn(at, "\n") - 1;
            outline.is_closed = true;
            continue;
        }
        if (!strchr(BLANKS, *at))
            outline.is_closed = !quote && strchr(";&|", *at);
        if (quote != '\'' && (strncmp(at, "$@", 2) == 0 || strncmp(at, "${@}", 4) == 0))
            outline.places_arguments = true;
        else if (quote != '\'' && *at == '\\' && at[1])
            at++;
        else if (*at == quote)
            quote = '\0';
        else if (!quote && strchr("'\"", *at))
            quote = *at;
    }
    return outline;
}

bool script_takes_arguments(const char *command)
{
    struct outline outline = outline_of(command);
    return outline.places_arguments || !outline.is_closed;
}

char *script_write(const char *command, bool has_arguments)
{
    if (!command || !has_arguments || outline_of(command).places_arguments)
        return alloc_text(command ? command : cmake_script);
    size_t length = strlen(command);
    while (length > 0 && strchr(BLANKS, command[length - 1]))
        length--;
    char *script = alloc_zeroed(length + sizeof ARGUMENTS, 1);
    stpcpy(mempcpy(script, command, length), ARGUMENTS);
    return script;
}
