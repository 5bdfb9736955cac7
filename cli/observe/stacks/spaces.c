#include "cli/observe/stacks/spaces.h"

#include <unistd.h>

#include "common/alloc.h"

enum { MAX_SPACES = 4096, MAX_MAPPINGS = 4096 };

struct space *spaces_find(struct space **spaces, uint32_t process)
{
    struct space *space;
    HASH_FIND(hh, *spaces, &process, sizeof process, space);
    if (space && space->hh.next) {
        HASH_DEL(*spaces, space);
        HASH_ADD(hh, *spaces, process, sizeof process, space);
    }
    return space;
}

void spaces_forget(struct space **spaces, uint32_t process)
{
    struct space *space = spaces_find(spaces, process);
    if (!space)
        return;
    HASH_DEL(*spaces, space);
    jit_free(&space->jit);
    free(space->mappings);
    free(space);
}

static struct space *find_or_add(struct space **spaces, uint32_t process)
{
    struct space *space = spaces_find(spaces, process);
    if (space)
        return space;
    space = alloc_copy(&(struct space){.process = process, .threads = 1}, sizeof *space);
    HASH_ADD(hh, *spaces, process, sizeof process, space);
    if (*spaces != space && HASH_COUNT(*spaces) > MAX_SPACES)
        spaces_forget(spaces, (*spaces)->process);
    return space;
}

static int compare_address(const void *key, const void *element)
{
    uint64_t address = *(const uint64_t *)key;
    const struct mapping *mapping = element;
    return address < mapping->start ? -1 : address >= mapping->end;
}

const struct mapping *spaces_mapping(const struct space *space, uint64_t address)
{
    if (!space || !space->count)
        return NULL;
    return bsearch(&address, space->mappings, space->count, sizeof *space->mappings,
                   compare_address);
}

bool spaces_read_code(const struct space *space, uint64_t address, void *code, size_t size)
{
    const struct mapping *mapping = spaces_mapping(space, address);
    return mapping &&
           pread(mapping->module->fd, code, size,
                 (off_t)(mapping->file_offset + address - mapping->start)) == (ssize_t)size;
}

void spaces_map(struct space **spaces, uint32_t process, struct mapping mapping)
{
    struct space *space = find_or_add(spaces, process);
    if (mapping.start >= mapping.end || space->count >= MAX_MAPPINGS)
        return;
    /* The new one may split an old one in two. */
    struct mapping *kept = alloc_resize(NULL, space->count + 2, sizeof *kept);
    size_t count = 0;
    for (size_t i = 0; i < space->count && space->mappings[i].start < mapping.start; i++) {
        kept[count] = space->mappings[i];
        if (kept[count].end > mapping.start)
            kept[count].end = mapping.start;
        count++;
    }
    kept[count++] = mapping;
    for (size_t i = 0; i < space->count; i++) {
        struct mapping old = space->mappings[i];
        uint64_t covered = old.start < mapping.end ? mapping.end - old.start : 0;
        if (old.end > mapping.end)
            kept[count++] = (struct mapping){old.start + covered, old.end,
                                             old.file_offset + covered, old.module};
    }
    free(space->mappings);
    space->mappings = kept;
    space->count = count;
}

void spaces_fork(struct space **spaces, uint32_t parent, uint32_t child)
{
    spaces_forget(spaces, child);
    const struct space *from = spaces_find(spaces, parent);
    if (!from)
        return;
    size_t count = from->count;
    struct mapping *copy = alloc_copy(from->mappings, count * sizeof *copy);
    struct space *to = find_or_add(spaces, child);
    to->mappings = copy;
    to->count = count;
}

void spaces_count_threads(struct space **spaces, uint32_t process, int change)
{
    struct space *space = spaces_find(spaces, process);
    if (space && (space->threads += change) == 0)
        spaces_forget(spaces, process);
}
