#include "client-lib/src/transport/hello.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "client-lib/src/host/clock.h"
#include "client-lib/src/host/proc.h"
#include "client-lib/src/host/sampler.h"
#include "proto/sender/identity.h"

enum { ID_WORDS = FRAME_ID_BYTES / sizeof(uint64_t) };

static _Atomic uint64_t family[ID_WORDS]; /* 0: not drawn yet */
static bool family_inherited;

/* Threads that race here may each supply a word, and still agree on the result. */
static uint64_t family_word(size_t index)
{
    uint64_t word = LOAD(family[index]);
    if (!word)
        atomic_compare_exchange_strong(&family[index], &word, sampler_seed());
    return LOAD(family[index]);
}

void hello_before_fork(void)
{
    for (size_t i = 0; i < ID_WORDS; i++)
        family_word(i);
}

void hello_after_fork(void)
{
    family_inherited = true;
}

/* /proc counts from boot, which unlike the monotonic clock includes the time spent suspended. */
static int64_t start_ns(uint64_t start_ticks)
{
    int64_t now_ns = clock_now_ns();
    int64_t age_ns =
        clock_read_ns(CLOCK_BOOTTIME) - (int64_t)start_ticks * (NS_PER_S / sysconf(_SC_CLK_TCK));
    return start_ticks && age_ns >= 0 && age_ns <= now_ns ? now_ns - age_ns : now_ns;
}

static uint64_t start_ticks_of(int pid)
{
    struct stat_line stat;
    return proc_read_stat(pid, &stat) == 0 ? stat.start_ticks : 0;
}

static size_t write_text(char *text, const struct name *job)
{
    char *next = mempcpy(text, job->text, job->length);
    *next++ = '\0';
    identity_job_key(next, FRAME_MAX_TEXT_BYTES + 1);
    next += strlen(next) + 1;
    const char *program = program_invocation_short_name ? program_invocation_short_name : "";
    next = mempcpy(next, program, strnlen(program, FRAME_MAX_TEXT_BYTES));
    return (size_t)(next - text);
}

void hello_build(struct hello *hello, const struct name *job)
{
    size_t size = sizeof hello->fixed + write_text(hello->text, job);
    pid_t parent = getppid();
    hello->fixed = (struct frame_hello){
        .header = {.size = (uint32_t)size, .type = FRAME_HELLO},
        .magic = FRAME_MAGIC,
        .version = FRAME_VERSION,
        .start_ticks = start_ticks_of(0),
        .parent_start_ticks = parent ? start_ticks_of(parent) : 0,
        .parent_pid = (uint32_t)parent,
        .rank = identity_rank(),
        .flags = HELLO_SENDS_REGIONS,
    };
    hello->fixed.start_ns = start_ns(hello->fixed.start_ticks);
    for (size_t i = 0; i < ID_WORDS; i++) {
        uint64_t shared = family_word(i);
        uint64_t own = family_inherited ? sampler_seed() : shared;
        memcpy(hello->fixed.family + i * sizeof shared, &shared, sizeof shared);
        memcpy(hello->fixed.id + i * sizeof own, &own, sizeof own);
    }
    /* Everything under one `millimon run` is its family. */
    if (identity_family(hello->fixed.family) && identity_founds_family())
        memcpy(hello->fixed.id, hello->fixed.family, FRAME_ID_BYTES);
}
