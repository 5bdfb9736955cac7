#include "daemon/ingest/boards/mapping.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

/* A read past the end of a file, or of a huge page that cannot be had, would be a SIGBUS. */
static const char *check_file(int fd, uint32_t index, size_t *size)
{
    struct statfs system;
    struct stat file;
    int seals = fcntl(fd, F_GET_SEALS);
    if (seals < 0 || !((unsigned)seals & F_SEAL_SHRINK))
        return "a segment must be a memfd sealed with F_SEAL_SHRINK";
    if (fstatfs(fd, &system) != 0 || system.f_type != TMPFS_MAGIC || fstat(fd, &file) != 0)
        return "a segment must be a memfd of ordinary pages";
    if (file.st_size < (index == 0 ? SHARED_ARENA_OFFSET : 1) ||
        file.st_size > SHARED_MAX_SEGMENT_BYTES)
        return "a segment is too small or too large for its layout";
    *size = (size_t)file.st_size;
    return NULL;
}

const char *mapping_add(struct mapping *mapping, uint32_t index, int fd)
{
    if (index >= SHARED_MAX_SEGMENTS)
        return "a segment's index is past the limit";
    if (mapping->segments[index].base)
        return NULL;
    size_t size = 0;
    const char *problem = check_file(fd, index, &size);
    if (problem)
        return problem;
    void *base = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
    if (base == MAP_FAILED)
        return "a segment could not be mapped";
    const struct shared_header *header = base;
    if (index == 0 &&
        (LOAD(header->magic) != FRAME_MAGIC || LOAD(header->version) != FRAME_VERSION)) {
        munmap(base, size);
        return "segment 0 lacks Millimon's magic number, or has another version";
    }
    madvise(base, size, MADV_DONTDUMP);
    mapping->segments[index].base = base;
    mapping->segments[index].size = size;
    mapping->total_bytes += size;
    return NULL;
}

void mapping_close(struct mapping *mapping)
{
    for (size_t i = 0; i < SHARED_MAX_SEGMENTS; i++)
        if (mapping->segments[i].base)
            munmap((void *)mapping->segments[i].base, mapping->segments[i].size);
    *mapping = (struct mapping){0};
}

bool mapping_resolve(const struct mapping *mapping, shared_place place, size_t size,
                     const void **out)
{
    unsigned segment = shared_place_segment(place);
    size_t offset = shared_place_offset(place);
    *out = NULL;
    if (place == 0 || !mapping->segments[segment].base)
        return true;
    if (offset + size > mapping->segments[segment].size ||
        (segment == 0 && offset < SHARED_ARENA_OFFSET))
        return false;
    *out = mapping->segments[segment].base + offset;
    return true;
}
