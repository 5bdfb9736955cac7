#include "cli/observe/sampler/calls.h"

#include <stdio.h>

static const char *path_of(const struct level *level, char room[FRAME_MAX_TEXT_BYTES])
{
    if (!level->file || level->file[0] == '/' || !level->folder || level->folder[0] != '/')
        return level->file ? level->file : "";
    snprintf(room, FRAME_MAX_TEXT_BYTES, "%s/%s", level->folder, level->file);
    return room;
}

static uint16_t text_bytes(const char *text)
{
    return (uint16_t)strnlen(text, FRAME_MAX_TEXT_BYTES);
}

bool calls_add_callers(struct calls *calls, const struct level *levels, uint32_t count)
{
    size_t size = calls->bare_bytes;
    for (uint32_t i = 0; i < count; i++) {
        char room[FRAME_MAX_TEXT_BYTES];
        size += sizeof(struct frame_call) + text_bytes(levels[i].function) +
                text_bytes(path_of(&levels[i], room));
    }
    if (size > CALLS_MAX_BYTES || calls->depth + count > FRAME_MAX_CALLS)
        return false;
    calls->bare_bytes = size;
    while (count > 0)
        calls->levels[calls->depth++] = &levels[--count];
    return true;
}

static char *write_level(char *out, const struct level *level, uint16_t label_bytes)
{
    char room[FRAME_MAX_TEXT_BYTES];
    const char *file = path_of(level, room);
    struct frame_call call = {.line = level->line,
                              .line_offset = level->line_offset,
                              .discriminator = level->discriminator,
                              .function_bytes = text_bytes(level->function),
                              .file_bytes = text_bytes(file),
                              .flags = (uint16_t)level->flags,
                              .label_bytes = label_bytes};
    out = mempcpy(out, &call, sizeof call);
    out = mempcpy(out, level->function, call.function_bytes);
    out = mempcpy(out, file, call.file_bytes);
    return mempcpy(out, level->label, label_bytes);
}

size_t calls_write(const struct calls *calls, char out[CALLS_MAX_BYTES])
{
    uint16_t label_bytes[FRAME_MAX_CALLS];
    size_t size = calls->bare_bytes;
    for (uint32_t i = 0; i < calls->depth; i++) {
        uint16_t wanted = text_bytes(calls->levels[i]->label);
        label_bytes[i] = size + wanted <= CALLS_MAX_BYTES ? wanted : 0;
        size += label_bytes[i];
    }
    for (uint32_t i = calls->depth; i-- > 0;)
        out = write_level(out, calls->levels[i], label_bytes[i]);
    return size;
}
