#include "cli/observe/stacks/modules.h"

#include <fcntl.h>
#include <gelf.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/clock.h"
#include "proto/frames/frame.h"

/* A file that no stack has touched is closed once so many newer ones are known. */
enum { MOST_UNUSED = 256 };

static int64_t changed_ns(const struct stat *status)
{
    return status->st_mtim.tv_sec * NS_PER_S + status->st_mtim.tv_nsec + 1; /* never 0 */
}

bool modules_is_intact(const struct module *module)
{
    struct stat status;
    return fstat(module->fd, &status) == 0 && changed_ns(&status) == module->changed_ns;
}

/* Overlays and Btrfs give stat a device of their own making, and overlays an inode's high bits. */
static bool is_file(int fd, const struct stat *status, const struct module_key *key)
{
    struct statfs system;
    if (status->st_dev == key->device && status->st_ino == key->inode)
        return true;
    return (uint32_t)status->st_ino == (uint32_t)key->inode && fstatfs(fd, &system) == 0 &&
           (system.f_type == OVERLAYFS_SUPER_MAGIC || (uint32_t)system.f_type == BTRFS_SUPER_MAGIC);
}

/* Opens the module's file if the path leads to it. Returns when that last changed, or 0. */
static int64_t try_path(struct module *module, const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return 0;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return 0;
    if (fstat(fd, &status) < 0 || !is_file(fd, &status, &module->key)) {
        close(fd);
        return 0;
    }
    module->fd = fd;
    return changed_ns(&status);
}

static void close_file(struct module *module)
{
    if (module->fd >= 0)
        close(module->fd);
    module->fd = -1;
}

/* The process's root leads into its container, and its link to a program that was replaced. Both
 * go with the process. */
static void find_file(struct module *module, const struct mapped_file *file)
{
    char inside[PATH_MAX + 32], program[32];
    snprintf(inside, sizeof inside, "/proc/%d/root%s", file->thread, module->path);
    snprintf(program, sizeof program, "/proc/%d/exe", file->thread);
    const char *paths[] = {inside, program, module->path};
    for (size_t i = 0; i < sizeof paths / sizeof *paths && !module->changed_ns; i++)
        module->changed_ns = try_path(module, paths[i]);
    /* Written since it was mapped, it is another file in the same inode. A time to come shows only
     * that a file server's clock is ahead. */
    int64_t age_ns = clock_read_ns(CLOCK_REALTIME) - module->changed_ns;
    if (age_ns >= 0 && age_ns < clock_now_ns() - file->time_ns) {
        close_file(module);
        module->changed_ns = 0;
    }
}

static bool starts_with_any(const char *text, const char *const *starts)
{
    while (*starts && strncmp(text, *starts, strlen(*starts)) != 0)
        starts++;
    return *starts;
}

static void classify(struct module *module)
{
    static const char *const folders[] = {"/usr/lib", "/usr/bin/", "/usr/sbin/",
                                          "/lib",     "/bin/",     NULL};
    static const char *const pythons[] = {"python2", "python3", "libpython", NULL};
    /* clang-format off */
    static const char *const runtimes[] = {
        "[", "ld-", "libc.so", "libc-2", "libm.so", "libm-2", "libdl.so", "libdl-2", "libpthread",
        "libgcc_s", "libstdc++", "libc++", "libgfortran", "libifcore", "libgomp", "libomp",
        "libiomp", "libjemalloc", "libtcmalloc", "libjvm", "libnode", "libmillimon",
        "libmpi.", "libmpi_", "libmpich", "libmpifort", "libopen-pal", "libopen-rte", "mca_",
        "libpmix", "libevent_", "libucp.", "libucs.", "libuct.", "libfabric", NULL};
    /* clang-format on */
    module->is_python = starts_with_any(module->name, pythons);
    module->flags =
        (starts_with_any(module->path, folders) ? CALL_PACKAGED : 0) |
        (module->is_python || starts_with_any(module->name, runtimes) ? CALL_RUNTIME : 0);
}

static struct module *new_module(const struct mapped_file *file)
{
    static const char deleted[] = " (deleted)";
    size_t length = strlen(file->path);
    if (length > strlen(deleted) && strcmp(file->path + length - strlen(deleted), deleted) == 0)
        length -= strlen(deleted);
    unsigned hash;
    HASH_VALUE(file->path, length, hash);
    struct module *module = alloc_zeroed(1, sizeof *module + length + 1);
    *module = (struct module){.key = {file->device, file->inode, hash}, .fd = -1};
    memcpy(module->path, file->path, length);
    module->name = basename(module->path);
    return module;
}

static void add_module(struct modules *modules, struct module *module)
{
    struct module *replaced;
    classify(module);
    HASH_REPLACE(hh, modules->by_key, key, sizeof module->key, module, replaced);
    module->index = modules->count;
    modules->by_index[module->index] = module;
    modules->count++;
    if (module->index >= MOST_UNUSED && !modules->by_index[module->index - MOST_UNUSED]->is_used)
        close_file(modules->by_index[module->index - MOST_UNUSED]);
}

struct module *modules_find(struct modules *modules, const struct mapped_file *file)
{
    if (!file->path[0] || strcmp(file->path, "//anon") == 0)
        return modules->by_index[MODULE_UNKNOWN];
    struct module *module = new_module(file), *known;
    HASH_FIND(hh, modules->by_key, &module->key, sizeof module->key, known);
    /* While a file is open, no other can take its inode. */
    bool is_same = known && modules_is_intact(known), has_room = modules->count < MODULES_MAX;
    if (!is_same && has_room && file->inode)
        find_file(module, file);
    is_same |= known && !known->changed_ns && !module->changed_ns;
    if (is_same || !has_room) {
        free(module);
        return is_same ? known : modules->by_index[MODULE_UNKNOWN];
    }
    add_module(modules, module);
    return module;
}

void modules_open(struct modules *modules)
{
    static const char *const names[] = {
        [MODULE_UNKNOWN] = "[unknown]",     [MODULE_KERNEL] = "[kernel]",
        [MODULE_UNSAMPLED] = "[unsampled]", [MODULE_CUT] = "[cut]",
        [MODULE_HEAP] = "[heap]",           [MODULE_JIT] = "[jit]"};
    elf_version(EV_CURRENT);
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        modules_find(modules, &(struct mapped_file){.path = names[i]});
}

/* Read, not mapped: a file that is cut short meanwhile must not kill this program with SIGBUS. */
static void use(struct module *module)
{
    module->is_used = true;
    if (module->fd < 0 && module->changed_ns)
        try_path(module, module->path);
    module->elf = modules_is_intact(module) ? elf_begin(module->fd, ELF_C_READ, NULL) : NULL;
    module->cfi = module->elf ? dwarf_getcfi_elf(module->elf) : NULL;
}

uint64_t modules_place(struct module *module, uint64_t file_offset)
{
    if (!module->is_used)
        use(module);
    uint64_t place = PLACE_OF(module->index);
    GElf_Phdr segment;
    for (int i = 0; module->elf && gelf_getphdr(module->elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && file_offset - segment.p_offset < segment.p_filesz)
            return place | modules_address(file_offset - segment.p_offset + segment.p_vaddr);
    return place;
}

enum { LEAST_PERCENT = 5, LEAST_WEIGHT = 5 };

static const char *const advice[FLAW_COUNT] = {
    [FLAW_NO_FILE] = "has no names: the file that ran was replaced, or cannot be read",
    [FLAW_NO_SYMBOLS] = "has no symbols: build it with -g and do not strip it",
    [FLAW_NO_LINES] = "has no lines: build it with -g",
    [FLAW_NO_FIRST_LINES] = "has inexact line offsets: add -fdebug-info-for-profiling",
    [FLAW_NO_FRAMES] = "hides callers: build it with -fno-omit-frame-pointer",
};

void modules_advise(const struct modules *modules, uint64_t weight, char *text, size_t size)
{
    text[0] = '\0';
    const struct module *told = NULL;
    uint32_t count = modules->count;
    for (int flaw = 0; flaw < FLAW_COUNT; flaw++) {
        const struct module *worst = NULL;
        uint64_t sum = 0;
        for (uint32_t i = 0; i < count; i++) {
            const struct module *module = modules->by_index[i];
            /* The kernel's code, and code made at run time, cannot be rebuilt. */
            if (module->path[0] != '/')
                continue;
            sum += module->flawed_weight[flaw];
            if (!worst || module->flawed_weight[flaw] > worst->flawed_weight[flaw])
                worst = module;
        }
        if (!worst || sum < LEAST_WEIGHT || sum * 100 < weight * LEAST_PERCENT)
            continue;
        /* -g or a package mends symbols and lines alike, and nobody rebuilds the system's code. */
        bool packaged = flaw != FLAW_NO_FILE && (worst->flags & CALL_PACKAGED);
        if (flaw == FLAW_NO_LINES ? worst == told : packaged && flaw != FLAW_NO_SYMBOLS)
            continue;
        size_t used = strlen(text);
        snprintf(text + used, size - used, "%s%.36s %s", used ? "; " : "", worst->name,
                 packaged ? "has no debug information: install its -dbgsym or -debuginfo package"
                          : advice[flaw]);
        told = worst;
    }
}
