/* What a process runs, and how it is piped to others. */
#ifndef MODEL_JOBS_PARTS_COMMAND_H
#define MODEL_JOBS_PARTS_COMMAND_H

#include "daemon/model/part.h"

struct command {
    struct bytes words;     /* clean text, each with a NUL after it; empty if they are not known */
    uint64_t input, output; /* as in struct frame_command */
    bool changed;           /* since the last save */
};

/* `words` need be neither clean nor ended. */
void command_set_words(struct command *command, const char *words, size_t size);

/* The first word, for NULL; else the one after `word`. NULL past the last. */
const char *command_next(const struct command *command, const char *word);

extern const struct part command_part;

#endif
