#include "client-lib/mpi/next.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <unistd.h>

enum { EXIT_UNDEFINED_SYMBOL = 127 };

static struct link_map *library_of(const void *address)
{
    Dl_info unused;
    struct link_map *library = NULL;
    dladdr1(address, &unused, (void **)&library, RTLD_DL_LINKMAP);
    return library;
}

/* RTLD_NEXT does not see an MPI that came with a plugin, as it does with a module of Python's. */
static void *find_in_plugins(const char *name)
{
    const struct link_map *own = library_of(find_in_plugins);
    for (const struct link_map *library = own->l_next; library; library = library->l_next) {
        void *handle = dlopen(library->l_name, RTLD_LAZY | RTLD_NOLOAD);
        void *function = handle ? dlsym(handle, name) : NULL;
        if (function && library_of(function) != own)
            return function; /* the handle stays open, so that the address stays good */
        if (handle)
            dlclose(handle);
    }
    return NULL;
}

void *next_function(next_cache *cache, const char *name)
{
    void *function = *cache;
    if (function)
        return function;
    function = dlsym(RTLD_NEXT, name);
    function = function ? function : find_in_plugins(name);
    if (!function) {
        dprintf(STDERR_FILENO, "libmillimon_mpi: no library after this one defines %s\n", name);
        _exit(EXIT_UNDEFINED_SYMBOL);
    }
    *cache = function;
    return function;
}
