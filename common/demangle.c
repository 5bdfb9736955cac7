#include "common/demangle.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Of the 67,000 functions and objects that LLVM and Clang export, three pass MOST_COPIES. */
enum { MOST_COPIES = 1 << 20, LONGEST_BYTES = 1024 };

static char *(*cxa_demangle)(const char *name, char *buffer, size_t *size, int *status);

/* Not linked, or every start of the command would pay for loading it. */
static void load(void)
{
    void *library = dlopen("libstdc++.so.6", RTLD_LAZY);
    if (library)
        cxa_demangle = dlsym(library, "__cxa_demangle");
}

/* S_, S0_, ... and T_, T0_, ... repeat earlier parts of a name, which may hold such repeats too. So
 * 200 bytes can stand for gigabytes, and the demangler sets no limit. */
static bool may_explode(const char *name)
{
    uint16_t repeats[2][LONGEST_BYTES] = {0};
    double copies = 1;
    for (const char *at = name; (at = strpbrk(at, "ST")); at++) {
        size_t digits = strspn(at + 1, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ");
        unsigned long part = digits ? strtoul(at + 1, NULL, 36) : 0;
        if (at[1 + digits] != '_' || part >= LONGEST_BYTES - 1)
            continue;
        uint16_t count = ++repeats[*at == 'T'][part + (digits > 0)];
        copies = copies * (count + 1) / count;
    }
    return copies > MOST_COPIES;
}

char *demangle(const char *name)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    /* The library also takes types, and would turn a C function "f" into "float". */
    if (strncmp(name, "_Z", 2) != 0 || strlen(name) > LONGEST_BYTES || may_explode(name))
        return NULL;
    pthread_once(&once, load);
    return cxa_demangle ? cxa_demangle(name, NULL, NULL, NULL) : NULL;
}
