#include "cli/observe/sampler/modules.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/frames/frame.h"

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

static struct module *find(struct modules *modules, const char *path, const char *file)
{
    if (!path[0] || strcmp(path, "//anon") == 0)
        return modules->by_index[0];
    struct module_key key = key_of(path, file);
    struct module *module;
    HASH_FIND(hh, modules->by_key, &key, sizeof key, module);
    if (module)
        return module;
    size_t size = strlen(path) + 1;
    if (modules->count == MODULES_MAX || !(module = calloc(1, sizeof *module + size)))
        return modules->by_index[0];
    memcpy(module->path, path, size);
    const char *slash = strrchr(module->path, '/');
    module->name = slash ? slash + 1 : module->path;
    module->key = key;
    module->fd = -1;
    module->index = modules->count;
    HASH_ADD(hh, modules->by_key, key, sizeof key, module);
    modules->by_index[module->index] = module;
    modules->count++;
    return module;
}

struct module *modules_find(struct modules *modules, const char *path)
{
    return find(modules, path, path);
}

int modules_open(struct modules *modules)
{
    elf_version(EV_CURRENT);
    return modules_find(modules, "[unknown]") ? 0 : -ENOMEM;
}

void modules_close(struct modules *modules)
{
    HASH_CLEAR(hh, modules->by_key);
    for (uint32_t i = 0; i < modules->count; i++) {
        struct module *module = modules->by_index[i];
        if (module->cfi)
            dwarf_cfi_end(module->cfi);
        elf_end(module->elf);
        if (module->fd >= 0)
            close(module->fd);
        free(module);
    }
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

struct module *modules_find_through(struct modules *modules, const char *path, const char *link)
{
    struct module *module = find(modules, path, link);
    if (!module->opened)
        open_file(module, link);
    return module;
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
