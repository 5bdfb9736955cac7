#include "cli/observe/sampler/hints.h"

#include <stdio.h>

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

void hints_write(const struct modules *modules, uint64_t weight, char *text, size_t size)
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
