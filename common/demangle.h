/* Linkage names of C++, Rust and Fortran, as people write them. For any thread. */
#ifndef COMMON_DEMANGLE_H
#define COMMON_DEMANGLE_H

/* Returns malloc'ed text; or NULL if the name is not mangled, is over 1,024 bytes or could grow out
 * of all proportion, or the library for its language is missing. */
char *demangle(const char *name);

/* A long name for a table, with its template arguments and parameters folded: `f<>(...)`. Returns
 * malloc'ed text, or NULL if the name should stay as it is. */
char *demangle_shorten(const char *name);

#endif
