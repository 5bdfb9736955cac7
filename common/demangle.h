/* C++ linkage names, as people write them. */
#ifndef COMMON_DEMANGLE_H
#define COMMON_DEMANGLE_H

#include <stdbool.h>

enum { DEMANGLE_LONGEST_BYTES = 1024 };

/* Whether it looks like a C++ name, and is neither too long nor plainly too costly. */
bool demangle_accepts(const char *name);

/* Returns malloc'ed text; or NULL if the name is not mangled, could grow out of all proportion, or
 * the machine has no libstdc++. For any thread. */
char *demangle(const char *name);

#endif
