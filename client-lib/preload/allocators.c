#include "client-lib/preload/allocators.h"

#include <errno.h>
#include <link.h>
#include <malloc.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "client-lib/preload/heap.h"

/* libc's names of parameters are reserved, and some macros take lists.
 * NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,bugprone-macro-parentheses) */

static PER_THREAD volatile bool is_finding; /* dlsym is declared never to call back */

/* dlsym may allocate, and makes do if that fails. */
static void *find(const char *name)
{
    if (is_finding)
        return NULL;
    is_finding = true;
    void *function = dlsym(RTLD_NEXT, name);
    is_finding = false;
    return function;
}

/* Each pointer starts at a function that sets it, so that the common path has no test for that. */
#define LAZY(type, name, parameters, arguments, failure)                                           \
    static type first_##name parameters;                                                           \
    static _Atomic(__typeof__(first_##name) *) next_##name = first_##name;                         \
    static type first_##name parameters                                                            \
    {                                                                                              \
        __typeof__(first_##name) *function = find(#name);                                          \
        if (!function)                                                                             \
            return failure;                                                                        \
        next_##name = function;                                                                    \
        return function arguments;                                                                 \
    }
#define CALL(name) atomic_load_explicit(&next_##name, memory_order_relaxed)

/* The rare half is a function of its own, or the common one would save registers for it. */
#define ALLOCATES(name, parameters, arguments, bytes)                                              \
    LAZY(void *, name, parameters, arguments, NULL)                                                \
    static __attribute__((noinline, cold)) void *sampled_##name parameters                         \
    {                                                                                              \
        return heap_sample(CALL(name) arguments, bytes);                                           \
    }                                                                                              \
    EXPORTED void *name parameters                                                                 \
    {                                                                                              \
        return heap_passes(bytes) ? CALL(name) arguments : sampled_##name arguments;               \
    }

/* clang-format off */
ALLOCATES(malloc, (size_t size), (size), size)
ALLOCATES(calloc, (size_t count, size_t size), (count, size), count * size)
ALLOCATES(aligned_alloc, (size_t alignment, size_t size), (alignment, size), size)
ALLOCATES(memalign, (size_t alignment, size_t size), (alignment, size), size)
ALLOCATES(valloc, (size_t size), (size), size)
LAZY(void *, realloc, (void *block, size_t size), (block, size), NULL)
LAZY(int, posix_memalign, (void **block, size_t alignment, size_t size), (block, alignment, size), ENOMEM)
/* clang-format on */

static void first_free(void *block);
static _Atomic(__typeof__(free) *) next_free = first_free;

static void first_free(void *block)
{
    __typeof__(free) *function = find("free");
    if (function) {
        next_free = function;
        function(block);
    }
}

static __attribute__((noinline, cold)) void free_sampled(void *block)
{
    heap_release(block);
    CALL(free)(block);
}

EXPORTED void free(void *block)
{
    if (heap_may_hold(block))
        free_sampled(block);
    else
        CALL(free)(block);
}

/* If it fails, the old block goes uncounted. */
EXPORTED void *realloc(void *block, size_t size)
{
    if (heap_may_hold(block))
        heap_release(block);
    return heap_passes(size) ? CALL(realloc)(block, size)
                             : heap_sample(CALL(realloc)(block, size), size);
}

EXPORTED int posix_memalign(void **block, size_t alignment, size_t size)
{
    int error = CALL(posix_memalign)(block, alignment, size);
    if (!error && !heap_passes(size))
        heap_sample(*block, size);
    return error;
}

/* The code of the next allocator, whose own mappings hold blocks that are counted already. */
static struct stack_bounds allocator;

static bool is_counted(const void *caller)
{
    return allocator.high && (uintptr_t)caller - allocator.low >= allocator.high - allocator.low;
}

/* An allocator that starts maps memory while it is being looked for. */
static void *map_directly(void *at, size_t size, int protection, int flags, int fd, off_t offset)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return (void *)syscall(SYS_mmap, at, size, protection, flags, fd, offset);
}

static _Atomic(__typeof__(mmap) *) next_mmap = map_directly;

EXPORTED void *mmap(void *at, size_t size, int protection, int flags, int fd, off_t offset)
{
    bool counts = is_counted(__builtin_return_address(0));
    if (counts && (flags & MAP_FIXED))
        heap_release_mapping(at, size);
    void *block = CALL(mmap)(at, size, protection, flags, fd, offset);
    if (counts && block != MAP_FAILED && (flags & MAP_ANONYMOUS) && (protection & PROT_WRITE) &&
        !heap_passes(size))
        heap_sample_mapping(block, size);
    return block;
}

EXPORTED __typeof__(mmap) mmap64 __attribute__((alias("mmap")));

static int unmap_directly(void *at, size_t size)
{
    return (int)syscall(SYS_munmap, at, size);
}

static _Atomic(__typeof__(munmap) *) next_munmap = unmap_directly;

EXPORTED int munmap(void *at, size_t size)
{
    if (is_counted(__builtin_return_address(0)))
        heap_release_mapping(at, size);
    return CALL(munmap)(at, size);
}

/* Whether a mapping is anonymous is known only to the reader, so it counts if the old one did. */
EXPORTED void *mremap(void *at, size_t old_size, size_t size, int flags, ...)
{
    va_list more;
    va_start(more, flags);
    void *wanted = flags & MREMAP_FIXED ? va_arg(more, void *) : NULL;
    va_end(more);
    bool counts = is_counted(__builtin_return_address(0));
    void *block = NEXT(mremap)(at, old_size, size, flags, wanted);
    if (counts && block != MAP_FAILED)
        heap_move_mapping(at, old_size, block, size);
    return block;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name,bugprone-macro-parentheses) */

static int find_allocator(struct dl_phdr_info *file, size_t size, void *function)
{
    (void)size;
    for (const ElfW(Phdr) *segment = file->dlpi_phdr; segment < file->dlpi_phdr + file->dlpi_phnum;
         segment++) {
        uintptr_t low = file->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && (uintptr_t)function - low < segment->p_memsz)
            allocator = (struct stack_bounds){low, low + segment->p_memsz};
    }
    return 0;
}

unsigned allocators_start(void)
{
    static const char operator_new[] = "_Znwm";
    next_mmap = find("mmap");
    next_munmap = find("munmap");
    dl_iterate_phdr(find_allocator, find("malloc"));
    /* The program's calls come here if this one does. */
    void *(*programs_malloc)(size_t) = dlsym(RTLD_DEFAULT, "malloc");
    void (*programs_free)(void *) = dlsym(RTLD_DEFAULT, "free");
    heap_left[HEAP_SMALL] = 0;
    programs_free(programs_malloc(1));
    bool is_passed_by = heap_left[HEAP_SMALL] == 0;
    heap_start();
    const void *new = dlsym(RTLD_DEFAULT, operator_new);
    return is_passed_by ? GAP_OWN_MALLOC : new && !is_counted(new) ? GAP_OWN_NEW : 0;
}
