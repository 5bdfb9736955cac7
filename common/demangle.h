/* C++ linkage names, as people write them. */
#ifndef COMMON_DEMANGLE_H
#define COMMON_DEMANGLE_H

/* Returns malloc'ed text; or NULL if the name is not mangled, is over 1,024 bytes or could grow out
 * of all proportion, or the machine has no libstdc++. For any thread. */
char *demangle(const char *name);

#endif
