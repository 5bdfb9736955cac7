/* The files that a job's code comes from, and places in them that no longer depend on a process.
 *
 * One thread at a time calls these functions. Others may look at a module whose place they
 * were handed under a lock: its path, name and descriptor no longer change by then. */
#ifndef CLI_OBSERVE_STACKS_MODULES_H
#define CLI_OBSERVE_STACKS_MODULES_H

#include <elfutils/libdw.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <uthash.h>

#include "proto/frames/diagnosis.h"

enum { MODULES_MAX = 16384, MODULES_MAX_JIT_NAMES = 1 << 17, PLACE_ADDRESS_BITS = 48 };

/* The first modules, which have no file: for code that none holds, for time that has no stack, for
 * the end of a stack whose outer callers are missing, for the start of one that allocates, and for
 * code that is made at run time, whose addresses are numbers of `jit_names`. */
enum { MODULE_UNKNOWN, MODULE_KERNEL, MODULE_UNSAMPLED, MODULE_CUT, MODULE_HEAP, MODULE_JIT };
#define PLACE_OF(module) ((uint64_t)(module) << PLACE_ADDRESS_BITS)
/* Added to the innermost place of a sample that fell in the kernel. */
#define PLACE_IN_KERNEL (UINT64_C(1) << (PLACE_ADDRESS_BITS - 1))

enum flaw {
    FLAW_NO_FILE,
    FLAW_NO_SYMBOLS,
    FLAW_NO_LINES,
    FLAW_NO_FIRST_LINES,
    FLAW_NO_FRAMES,
    FLAW_COUNT
};

/* What the kernel says of a mapping's file. */
struct mapped_file {
    const char *path; /* which may lead elsewhere by now, or from here */
    uint64_t device, inode;
    pid_t thread;    /* one that has it mapped */
    int64_t time_ns; /* when it had */
};

struct module {
    UT_hash_handle hh;
    struct module_key {
        uint64_t device, inode, path_hash;
    } key;
    int64_t changed_ns; /* the file's, when it was found; 0: it was not */
    uint32_t index;
    uint16_t flags;   /* CALL_RUNTIME and CALL_PACKAGED */
    bool is_python;   /* the interpreter itself */
    bool is_used;     /* it has a place, and so keeps its file */
    int fd;           /* -1: there is no file to read */
    Elf *elf;         /* may be NULL */
    Dwarf_CFI *cfi;   /* likewise */
    Elf_Data *starts; /* its table of functions, once that has been needed */
    _Atomic uint64_t flawed_weight[FLAW_COUNT]; /* plain counters, which order nothing */
    const char *name;                           /* the path's last part */
    char path[];
};

struct modules {
    struct module *by_key;
    _Atomic uint32_t count; /* stored after the new module, for threads that list them all */
    struct module *by_index[MODULES_MAX];
    uint32_t jit_count;
    const char *jit_names[MODULES_MAX_JIT_NAMES]; /* a function, a NUL and its file */
};

/* It starts as zeros. */
void modules_open(struct modules *modules);

/* It opens that very file or none, so call it soon. MODULE_UNKNOWN past the limit. */
struct module *modules_find(struct modules *modules, const struct mapped_file *file);

/* The module's index, and the address in its ELF file of this offset. */
uint64_t modules_place(struct module *module, uint64_t file_offset);

/* Whether its file is open, and has not been written to since. For any thread. */
bool modules_is_intact(const struct module *module);

/* Advice for a better profile: the worst module for each flaw that affects much of `weight`. Empty
 * if there is none. For any thread. */
void modules_advise(const struct modules *modules, uint64_t weight, char *text, size_t size);

static inline struct module *modules_at(const struct modules *modules, uint64_t place)
{
    return modules->by_index[place >> PLACE_ADDRESS_BITS];
}

static inline uint64_t modules_address(uint64_t place)
{
    return place & (PLACE_IN_KERNEL - 1);
}

static inline bool modules_is_python_function(const struct modules *modules, uint64_t place)
{
    return place >> PLACE_ADDRESS_BITS == MODULE_JIT &&
           strncmp(modules->jit_names[modules_address(place)], JIT_PYTHON, strlen(JIT_PYTHON)) == 0;
}

#endif
