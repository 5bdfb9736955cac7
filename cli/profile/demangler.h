/* Demangles the names of a file from anywhere. No look at a name can tell what the library will
 * spend on it, so a child process does the work, and is killed when its CPU time is up. */
#ifndef CLI_PROFILE_DEMANGLER_H
#define CLI_PROFILE_DEMANGLER_H

#include <sys/types.h>

/* It starts as zeros. */
struct demangler {
    pid_t child; /* 0: none now */
    int socket;
    int failures;
    char label[1024];
};

/* Returns the start of the demangled name, which lasts until the next call; or else `name`. */
const char *demangler_label(struct demangler *demangler, const char *name);
void demangler_close(struct demangler *demangler);

#endif
