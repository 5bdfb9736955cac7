/* The files that sampled code comes from, and places in them that no longer depend on a process.
 *
 * Only the collecting thread calls these functions. Others may look at a module whose place they
 * were handed under a lock: its path, name and descriptor no longer change by then. */
#ifndef CLI_OBSERVE_SAMPLER_MODULES_H
#define CLI_OBSERVE_SAMPLER_MODULES_H

#include <elfutils/libdw.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <uthash.h>

enum { MODULES_MAX = 16384, PLACE_ADDRESS_BITS = 48 };

/* Module 0, for code that no file holds. */
#define PLACE_UNKNOWN UINT64_C(0)

enum flaw { FLAW_NO_SYMBOLS, FLAW_NO_LINES, FLAW_NO_FIRST_LINES, FLAW_NO_FRAMES, FLAW_COUNT };

struct module {
    UT_hash_handle hh;
    struct module_key {
        uint64_t device, inode, changed_ns, path_hash;
    } key;
    uint32_t index;
    bool opened;
    int fd;                                     /* -1: there is no file to read */
    Elf *elf;                                   /* may be NULL */
    Dwarf_CFI *cfi;                             /* likewise */
    _Atomic uint64_t flawed_weight[FLAW_COUNT]; /* plain counters, which order nothing */
    const char *name;                           /* the path's last part */
    char path[];
};

struct modules {
    struct module *by_key;
    _Atomic uint32_t count; /* stored after the new module, for threads that list them all */
    struct module *by_index[MODULES_MAX];
};

/* It starts as zeros. */
void modules_open(struct modules *modules);

/* The module for what is at this path now; module 0 past the limit. Unless `link` is NULL, only
 * that is sure to reach the file, and only now. */
struct module *modules_find(struct modules *modules, const char *path, const char *link);

/* The module's index, and the address in its ELF file of this offset. Opens the file if need be. */
uint64_t modules_place(struct module *module, uint64_t file_offset);

/* Advice for a better profile: the worst module for each flaw that affects much of `weight`. Empty
 * if there is none. For any thread. */
void modules_advise(const struct modules *modules, uint64_t weight, char *text, size_t size);

static inline struct module *modules_at(const struct modules *modules, uint64_t place)
{
    return modules->by_index[place >> PLACE_ADDRESS_BITS];
}

static inline uint64_t modules_address(uint64_t place)
{
    return place & ((UINT64_C(1) << PLACE_ADDRESS_BITS) - 1);
}

#endif
