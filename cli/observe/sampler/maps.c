#include "cli/observe/sampler/maps.h"

static char *skip_field(char *at)
{
    at += strspn(at, " ");
    return at + strcspn(at, " ");
}

/* START-END PERMISSIONS OFFSET DEVICE INODE PATH */
const char *maps_parse(char *line, struct mapping *mapping)
{
    *mapping = (struct mapping){.start = strtoull(line, &line, 16)};
    if (*line != '-')
        return NULL;
    mapping->end = strtoull(line + 1, &line, 16);
    char *offset = skip_field(line);
    if (!memchr(line, 'x', (size_t)(offset - line)))
        return NULL;
    mapping->file_offset = strtoull(offset, &line, 16);
    line = skip_field(skip_field(line));
    return line + strspn(line, " ");
}
