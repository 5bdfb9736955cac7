#include "cli/observe/sampler/gaps.h"

#include "cli/terminal/format.h"
#include "common/clock.h"

/* On a busy machine a few percent of the samples go missing as threads are switched. */
enum { LEAST_WEIGHT = 10, LEAST_UNSAMPLED_PERCENT = 5, LEAST_TOLD_PERCENT = 2 };

static bool matters(uint64_t part, uint64_t whole, unsigned percent)
{
    return part >= LEAST_WEIGHT && part * 100 >= whole * percent;
}

static void add_bare(struct collector *collector, uint32_t module, uint64_t weight)
{
    collector_add(collector, &(uint64_t){PLACE_OF(module)}, 1,
                  (struct frame_weight){.time_ns = clock_now_ns(), .amount = weight});
}

void gaps_fill(struct gaps *gaps, struct collector *collector, struct due due, uint64_t charged)
{
    uint64_t more = due.kernel - charged - gaps->kernel;
    if (due.kernel > charged + gaps->kernel &&
        (!charged || matters(gaps->kernel + more, due.all, LEAST_UNSAMPLED_PERCENT))) {
        add_bare(collector, MODULE_KERNEL, more);
        gaps->kernel += more;
    }
    more = due.all - collector->weight;
    if (due.all > collector->weight &&
        matters(gaps->unsampled + more, due.all, LEAST_UNSAMPLED_PERCENT)) {
        add_bare(collector, MODULE_UNSAMPLED, more);
        gaps->unsampled += more;
    }
}

void gaps_describe(struct gaps *gaps, uint64_t weight, uint64_t cut, int hz, bool by_timer,
                   char *text, size_t size)
{
    char brief[160];
    snprintf(brief, sizeof brief,
             "is [unsampled]: a thread or process that ends within %s gets none, so try a higher "
             "--sample=HZ",
             format_seconds(1.0 / hz).text);
    const struct {
        uint64_t weight;
        const char *words;
    } parts[] = {
        {gaps->kernel, "is [kernel], and in no function's share; MILLIMON_SAMPLE_METHOD=timer "
                       "charges it to the callers"},
        {gaps->unsampled, by_timer ? "is [unsampled]: the timer misses static and very brief "
                                     "programs, and those that block SIGURG"
                                   : brief},
        {cut, "lacks its outer callers, so their totals are too low"},
    };
    text[0] = '\0';
    for (unsigned i = 0; i < sizeof parts / sizeof *parts; i++) {
        /* A notice cannot be withdrawn, so it is kept up to date. */
        if (!matters(parts[i].weight, weight, LEAST_TOLD_PERCENT) && !(gaps->told & 1U << i))
            continue;
        gaps->told |= 1U << i;
        size_t used = strlen(text);
        snprintf(text + used, size - used, "%s%s %s%s", used ? ". " : "",
                 format_percent((double)parts[i].weight, (double)weight).text,
                 used ? "" : "of the CPU time ", parts[i].words);
    }
}
