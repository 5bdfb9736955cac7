#include "cli/observe/sampler/collector.h"

enum { STACKS_BYTES = 16 << 20, LEAVES_BYTES = 4 << 20 };

int collector_open(struct collector *collector)
{
    pthread_mutex_init(&collector->lock, NULL);
    return modules_open(&collector->modules);
}

void collector_close(struct collector *collector)
{
    stacks_clear(&collector->stacks);
    spaces_close(&collector->spaces);
    modules_close(&collector->modules);
    pthread_mutex_destroy(&collector->lock);
}

/* A file that was deleted or replaced under its process is still open here from before. */
static bool is_remembered(struct collector *collector, uint32_t process, struct mapping mapping,
                          const char *path)
{
    const struct mapping *old =
        spaces_mapping(spaces_find(&collector->spaces, process), mapping.start);
    size_t length = old ? strlen(old->module->path) : 0;
    return old && strncmp(path, old->module->path, length) == 0 &&
           strcmp(path + length, " (deleted)") == 0;
}

void collector_map(struct collector *collector, uint32_t process, struct mapping mapping,
                   const char *path)
{
    if (is_remembered(collector, process, mapping, path))
        return;
    mapping.module = modules_find(&collector->modules, path);
    spaces_map(&collector->spaces, process, mapping);
}

void collector_add(struct collector *collector, uint32_t process, const struct capture *capture)
{
    struct unwound stack;
    unwind(&stack, capture, spaces_find(&collector->spaces, process), &collector->modules,
           &collector->rules);
    if (stack.cut_by)
        stack.cut_by->flawed_weight[FLAW_NO_FRAMES] += capture->weight;
    pthread_mutex_lock(&collector->lock);
    /* When there is no room for its callers, the hot line still counts. */
    bool kept = stacks_add(&collector->stacks, stack.places, stack.count * sizeof *stack.places,
                           stack.count, capture->weight, STACKS_BYTES) ||
                stacks_add(&collector->stacks, stack.places, sizeof *stack.places, 1,
                           capture->weight, STACKS_BYTES + LEAVES_BYTES);
    pthread_mutex_unlock(&collector->lock);
    *(kept ? &collector->weight : &collector->lost_weight) += capture->weight;
}

struct stacks collector_take(struct collector *collector)
{
    pthread_mutex_lock(&collector->lock);
    struct stacks stacks = collector->stacks;
    collector->stacks = (struct stacks){0};
    pthread_mutex_unlock(&collector->lock);
    return stacks;
}
