#include "cli/observe/sampler/modules.h"

#include <fcntl.h>
#include <gelf.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/numbers.h"

/* A program that is rebuilt between two of its runs is another module, even in the same inode. */
static struct module_key key_of(const char *path, const char *file)
{
    unsigned hash;
    HASH_VALUE(path, strlen(path), hash);
    struct stat status;
    if (path[0] != '/' || stat(file, &status) < 0 || !S_ISREG(status.st_mode))
        return (struct module_key){.path_hash = hash};
    return (struct module_key){
        status.st_dev, status.st_ino,
        (uint64_t)status.st_mtim.tv_sec * NS_PER_S + (uint64_t)status.st_mtim.tv_nsec, hash};
}

/* Read, not mapped: a file that is cut short meanwhile must not kill this program with SIGBUS. */
static void open_file(struct module *module, const char *file)
{
    module->opened = true;
    if (!module->key.inode)
        return;
    module->fd = open(file, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    module->elf = module->fd < 0 ? NULL : elf_begin(module->fd, ELF_C_READ, NULL);
    module->cfi = module->elf ? dwarf_getcfi_elf(module->elf) : NULL;
}

struct module *modules_find(struct modules *modules, const char *path, const char *link)
{
    if (!path[0] || strcmp(path, "//anon") == 0)
        return modules->by_index[0];
    struct module_key key = key_of(path, link ? link : path);
    struct module *module;
    HASH_FIND(hh, modules->by_key, &key, sizeof key, module);
    if (!module && modules->count == MODULES_MAX)
        return modules->by_index[0];
    if (!module) {
        module = alloc_zeroed(1, sizeof *module + strlen(path) + 1);
        *module = (struct module){.key = key, .index = modules->count, .fd = -1};
        stpcpy(module->path, path);
        module->name = basename(module->path);
        HASH_ADD(hh, modules->by_key, key, sizeof key, module);
        modules->by_index[module->index] = module;
        modules->count++;
    }
    if (link && !module->opened)
        open_file(module, link);
    return module;
}

void modules_open(struct modules *modules)
{
    elf_version(EV_CURRENT);
    modules_find(modules, "[unknown]", NULL);
}

uint64_t modules_place(struct module *module, uint64_t file_offset)
{
    if (!module->opened)
        open_file(module, module->path);
    uint64_t place = (uint64_t)module->index << PLACE_ADDRESS_BITS;
    GElf_Phdr segment;
    for (int i = 0; module->elf && gelf_getphdr(module->elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && file_offset - segment.p_offset < segment.p_filesz)
            return place | modules_address(file_offset - segment.p_offset + segment.p_vaddr);
    return place;
}

enum { LEAST_PERCENT = 5, LEAST_WEIGHT = 5 };

static const char *const advice[FLAW_COUNT] = {
    [FLAW_NO_SYMBOLS] = "has no symbols: build it with -g and do not strip it",
    [FLAW_NO_LINES] = "has no lines: build it with -g",
    [FLAW_NO_FIRST_LINES] = "has inexact line offsets: add -fdebug-info-for-profiling",
    [FLAW_NO_FRAMES] = "hides callers: build it with -fno-omit-frame-pointer",
};

/* Its debug files are a package of their own. */
static bool is_packaged(const struct module *module)
{
    static const char *const folders[] = {"/usr/lib", "/usr/bin/", "/usr/sbin/", "/lib", "/bin/"};
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++)
        if (strncmp(module->path, folders[i], strlen(folders[i])) == 0)
            return true;
    return false;
}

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
        /* -g or a package mends both of the first two, and nobody rebuilds the system's code. */
        bool packaged = is_packaged(worst);
        if (flaw == FLAW_NO_LINES ? worst == told : packaged && flaw != FLAW_NO_SYMBOLS)
            continue;
        size_t used = strlen(text);
        snprintf(text + used, size - used, "%s%.36s %s", used ? "; " : "", worst->name,
                 packaged ? "has no debug information: install its -dbgsym or -debuginfo package"
                          : advice[flaw]);
        told = worst;
    }
}
