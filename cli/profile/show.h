#ifndef CLI_PROFILE_SHOW_H
#define CLI_PROFILE_SHOW_H

#include "proto/llvm/profile.h"

/* Prints the hottest `limit` functions, lines and call targets. */
void show_profile(struct profile *profile, size_t limit);

#endif
