#include "client-lib/src/host/own_memory.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PAGES_PER_QUESTION = 1024 };

static _Atomic int64_t totals[OWN_KINDS], peak_bytes;
static struct shared_footprint *_Atomic published;

struct footprint own_memory_read(void)
{
    int64_t shared_bytes = totals[OWN_SHARED];
    return (struct footprint){totals[OWN_RESERVED] / 1024,
                              (totals[OWN_PRIVATE] + shared_bytes) / 1024, shared_bytes / 1024,
                              peak_bytes / 1024};
}

/* All is sequentially consistent, so a thread that overwrites a newer copy sees that it has. */
static void publish(void)
{
    struct shared_footprint *copy = published;
    for (struct footprint now = own_memory_read(), then = {-1, -1, -1, -1};
         copy && memcmp(&now, &then, sizeof now) != 0; then = now, now = own_memory_read()) {
        copy->vmem_kb = (uint32_t)now.vmem_kb;
        copy->rss_kb = (uint32_t)now.rss_kb;
        copy->shared_kb = (uint32_t)now.shared_kb;
        copy->peak_kb = (uint32_t)now.peak_kb;
    }
}

void own_memory_add(enum own_memory_kind kind, int64_t bytes)
{
    if (bytes == 0)
        return;
    totals[kind] += bytes;
    int64_t resident_bytes = totals[OWN_PRIVATE] + totals[OWN_SHARED];
    for (int64_t most = peak_bytes; resident_bytes > most;)
        atomic_compare_exchange_weak(&peak_bytes, &most, resident_bytes);
    publish();
}

static int64_t whole_pages(uintptr_t bytes)
{
    return ceil_to((int64_t)bytes, getpagesize());
}

NEVER_INLINE void own_memory_fill(const void *start, size_t size)
{
    own_memory_add(OWN_SHARED,
                   whole_pages((uintptr_t)start + size) - whole_pages((uintptr_t)start));
}

void *own_memory_map_file(size_t size, int flags, int fd)
{
    /* First, or a sample in between would give the job a peak that is not its own. */
    own_memory_add(OWN_RESERVED, whole_pages(size));
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, fd, 0);
    if (memory != MAP_FAILED)
        return memory;
    own_memory_add(OWN_RESERVED, -whole_pages(size));
    return NULL;
}

void *own_memory_map(size_t size)
{
    return own_memory_map_file(size, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
}

void own_memory_unmap(void *memory, size_t size, int64_t counted_bytes)
{
    munmap(memory, size);
    own_memory_add(OWN_RESERVED, -whole_pages(size));
    own_memory_add(OWN_PRIVATE, -counted_bytes);
}

void own_memory_recount(const void *start, size_t size, int64_t *counted_bytes)
{
    size_t page = (size_t)getpagesize(), lead = (uintptr_t)start % page;
    uint8_t *next = (uint8_t *)start - lead;
    int64_t resident_bytes = 0;
    for (size_t left = (lead + size + page - 1) / page, pages; left > 0; left -= pages) {
        unsigned char is_resident[PAGES_PER_QUESTION];
        pages = left < PAGES_PER_QUESTION ? left : PAGES_PER_QUESTION;
        if (mincore(next, pages * page, is_resident) != 0)
            return;
        for (size_t i = 0; i < pages; i++)
            resident_bytes += (int64_t)((is_resident[i] & 1U) * page);
        next += pages * page;
    }
    own_memory_add(OWN_PRIVATE, resident_bytes - *counted_bytes);
    *counted_bytes = resident_bytes;
}

void own_memory_publish_at(struct shared_footprint *copy)
{
    published = copy;
    publish();
}

void own_memory_after_fork(void)
{
    published = NULL;
    totals[OWN_SHARED] = 0;
    peak_bytes = 0;
}
