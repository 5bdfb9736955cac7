#include "client-lib/src/boards/arena.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "client-lib/src/host/log.h"
#include "client-lib/src/host/own_memory.h"

enum { FIRST_ARENA_BYTES = 4 << 20 };

static int size_and_map(struct arena_segment *segment, size_t size)
{
    /* The limit applies to a memfd too, and passing it raises SIGXFSZ. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < size)
        return -EFBIG;
    int fd = LOAD(segment->memfd.fd);
    if (ftruncate(fd, (off_t)size) < 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0)
        return -errno;
    void *base = own_memory_map_file(size, MAP_SHARED, fd);
    if (!base)
        return -errno;
    /* Most of it is never touched; huge pages or a core dump would make it all real. */
    madvise(base, size, MADV_NOHUGEPAGE);
    madvise(base, size, MADV_DONTDUMP);
    segment->base = base;
    segment->size = size;
    return 0;
}

static int add_segment(struct arena *arena, size_t size)
{
    unsigned count = LOAD(arena->count);
    if (count == SHARED_MAX_SEGMENTS)
        return -ENOMEM;
    struct arena_segment *segment = &arena->segments[count];
    int error = descriptor_adopt(&segment->memfd,
                                 memfd_create(SHARED_MEMFD_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING));
    if (!error)
        error = size_and_map(segment, size);
    if (error) {
        descriptor_close(&segment->memfd);
        log_line(error, "cannot create %zu kB of shared memory", size / 1024);
        return error;
    }
    arena->used = 0;
    STORE_RELEASE(arena->count, count + 1);
    return 0;
}

int arena_open(struct arena *arena, struct shared_header **header)
{
    int error = add_segment(arena, SHARED_ARENA_OFFSET + FIRST_ARENA_BYTES);
    if (error)
        return error;
    arena->used = SHARED_ARENA_OFFSET;
    *header = (struct shared_header *)arena->segments[0].base;
    own_memory_fill(*header, offsetof(struct shared_header, boards));
    own_memory_publish_at(&(*header)->footprint);
    STORE((*header)->magic, FRAME_MAGIC);
    STORE((*header)->version, FRAME_VERSION);
    return 0;
}

void *arena_allocate(struct arena *arena, size_t size, shared_place *place)
{
    size = (size_t)ceil_to((int64_t)size, getpagesize());
    unsigned last = LOAD(arena->count) - 1;
    if (size > arena->segments[last].size - arena->used) {
        int64_t next = min_i64(FIRST_ARENA_BYTES * (int64_t)BIT(++last), SHARED_MAX_SEGMENT_BYTES);
        /* A failure is final, or every later begin would repeat the system calls. */
        arena->exhausted = arena->exhausted || add_segment(arena, (size_t)next) < 0;
        if (arena->exhausted)
            return NULL;
    }
    *place = shared_place_make(last, arena->used);
    void *memory = arena->segments[last].base + arena->used;
    arena->used += size;
    return memory;
}

void arena_close(struct arena *arena)
{
    own_memory_publish_at(NULL);
    for (unsigned i = 0; i < LOAD(arena->count); i++) {
        own_memory_unmap(arena->segments[i].base, arena->segments[i].size, 0);
        descriptor_close(&arena->segments[i].memfd);
    }
    memset(arena, 0, sizeof *arena);
}

void arena_disown(struct arena *arena)
{
    for (unsigned i = 0; i < LOAD(arena->count); i++) {
        struct arena_segment *segment = &arena->segments[i];
        (void)mmap(segment->base, segment->size, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_FIXED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        descriptor_close(&segment->memfd);
    }
}
