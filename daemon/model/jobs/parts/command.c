#include "daemon/model/jobs/parts/command.h"

#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "proto/frames/diagnosis.h"

/* Cleaning makes at most three bytes of one, and may add a NUL. */
enum { MOST_CLEAN_BYTES = 3 * FRAME_MAX_COMMAND_BYTES + 1 };

void command_set_words(struct command *command, const char *words, size_t size)
{
    command->words.size = 0;
    for (size_t at = 0, length = 0; at < size; at += length + 1) {
        length = strnlen(words + at, size - at);
        char *word = text_clean(words + at, length);
        bytes_append(&command->words, word, strlen(word) + 1);
        free(word);
    }
    bytes_trim(&command->words);
}

const char *command_next(const struct command *command, const char *word)
{
    const char *first = (const char *)command->words.data;
    size_t at = word ? (size_t)(word - first) + strlen(word) + 1 : 0;
    return at < command->words.size ? first + at : NULL;
}

static void save(void *part, struct saving *saving)
{
    struct command *command = part;
    bool is_known = command->words.size || command->input || command->output;
    if (saving->scope == SAVE_CHANGES ? !command->changed : !is_known)
        return;
    bytes_put(saving->out, command->input);
    bytes_put(saving->out, command->output);
    bytes_put_blob(saving->out, command->words.data, command->words.size);
    command->changed = false;
}

static void load(void *part, struct loading *loading)
{
    struct command *command = part;
    command->input = reader_get(loading->in);
    command->output = reader_get(loading->in);
    struct reader words = reader_blob(loading->in);
    if (words.end - words.at > MOST_CLEAN_BYTES)
        reader_fail(loading->in);
    else
        command_set_words(command, (const char *)words.at, (size_t)(words.end - words.at));
}

static void release(void *part)
{
    bytes_free(&((struct command *)part)->words);
}

const struct part command_part = {.version = 1, .save = save, .load = load, .free = release};
