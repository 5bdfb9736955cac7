/* The parts of millimon profile. Those that return an int return the exit status, and have said
 * what went wrong. As a path, "-" is standard input or output. */
#ifndef CLI_PROFILE_PROFILE_H
#define CLI_PROFILE_PROFILE_H

#include "proto/llvm/profile.h"

struct merge_input {
    const char *path;
    uint64_t weight;
};

/* Needs at least one input. */
int merge_profiles(const struct merge_input *inputs, size_t count, const char *output);

/* Prints the hottest `limit` functions, lines and call targets. */
int show_profile(const char *path, size_t limit);

/* Complains and gives NULL on failure. */
struct profile *profile_file_load(const char *path);

/* A regular file is replaced in one step, or left as it was. */
int profile_file_save(struct profile *profile, const char *path);

#endif
