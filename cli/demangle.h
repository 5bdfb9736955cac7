/* C++ linkage names, as people write them. */
#ifndef CLI_DEMANGLE_H
#define CLI_DEMANGLE_H

/* Returns malloc'ed text; or NULL if the name is not mangled, could grow out of all proportion, or
 * the machine has no libstdc++. For any thread. */
char *demangle(const char *name);

#endif
