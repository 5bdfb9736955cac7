/* Millimon's client library: regions, events and phases of a running program, sent to millimond.
 *
 * Every function is thread-safe, copies its strings, and leaves errno alone. Those that can fail
 * return 0 or a negative errno. Nothing waits for the daemon except millimon_flush and, for 100 ms
 * at most, millimon_stop. */
#ifndef MILLIMON_H
#define MILLIMON_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MILLIMON_API __attribute__((visibility("default")))

/* Lifetime */

typedef enum {
    MILLIMON_SAMPLING_OFF,   /* record every event */
    MILLIMON_SAMPLING_FIXED, /* the first event, and every x-th after it */
    MILLIMON_SAMPLING_RANDOM /* each event with a chance of 1 in x */
} millimon_sampling;

/* Zero means the default in every field but the first. The environment overrides each. */
typedef struct {
    size_t size;              /* sizeof(millimon_options) */
    const char *job_name;     /* MILLIMON_JOB */
    const char *socket_path;  /* MILLIMON_SOCKET */
    uint32_t sampling;        /* a millimon_sampling; MILLIMON_SAMPLING=off, fixed:X or random:X */
    uint32_t sampling_one_in; /* x */
} millimon_options;

/* clang-format off */
#define MILLIMON_OPTIONS_INIT {sizeof(millimon_options), 0, 0, 0, 0}
/* clang-format on */

/* Optional: NULL, or the first use, starts with the defaults. A missing daemon is no error.
 * Gives -EALREADY after the first use, -EINVAL for bad options, or what the system refused. */
MILLIMON_API int millimon_start(const millimon_options *options);

/* Returns 0 once the daemon has stored everything so far. Otherwise -ETIMEDOUT, the daemon's
 * reason for refusing this process, or -ESHUTDOWN. A negative timeout waits without limit.
 * Each call needs a new answer from the daemon, so polling with a timeout of 0 does not work. */
MILLIMON_API int millimon_flush(int timeout_ms);

/* Ends the current phase and the recording; later calls do nothing. It also runs at exit. */
MILLIMON_API void millimon_stop(void);

/* 0 when connected. Otherwise why not; -ESHUTDOWN when stopped or disabled. */
MILLIMON_API int millimon_status(void);

/* Regions */

typedef uint32_t millimon_region;

enum {
    MILLIMON_CPU = 1,   /* also sum the thread's CPU time: a system call at each edge */
    MILLIMON_MEMORY = 2 /* also sum the change in vmem and rss that is its own: four at each edge */
};

/* The same name gives the same region, with the flags that it was first given. No name, or one
 * past the limit, gives the overflow region. It may precede millimon_start, and survives fork. */
MILLIMON_API millimon_region millimon_region_define(const char *name, unsigned flags);

/* Regions nest within a thread. Ending an outer region closes those inside it, ending one that is
 * not open does nothing, and both count as errors. */
MILLIMON_API void millimon_begin(millimon_region region);
MILLIMON_API void millimon_end(millimon_region region);

/* Between these the thread is not busy, though its regions' times run on. They nest. */
MILLIMON_API void millimon_idle_begin(void);
MILLIMON_API void millimon_idle_end(void);

/* A region from here to the end of the block. A literal name is looked up only once. */
#define MILLIMON_SCOPE(name) MILLIMON_SCOPE_EXPAND(name, __COUNTER__)

/* Events */

typedef struct {
    int64_t cpu_ns, wall_ns;                  /* process CPU time; Unix time */
    int64_t vmem_kb, rss_kb, pss_kb, swap_kb; /* -1: not measured */
} millimon_snapshot;

/* Measures every field, whatever it costs: about 10 ms for each resident gigabyte. On failure the
 * fields that could be measured are still set. */
MILLIMON_API int millimon_snapshot_capture(millimon_snapshot *out);

/* Records the start of a unit of work. pss and swap are measured only as a cost budget allows. */
MILLIMON_API void millimon_event(uint64_t number);

/* The same with the caller's snapshot, whose negative fields count as not measured. */
MILLIMON_API void millimon_event_record(uint64_t number, const millimon_snapshot *snapshot);

/* The Unix time to subtract from the wall time of later events. Default: the process's start. */
MILLIMON_API void millimon_wall_offset_set(int64_t wall_ns);

/* A figure of the program's own, carried by every later event. There is room for 32 names. */
MILLIMON_API void millimon_stat_set(const char *name, int64_t value);

/* Ends the previous phase and starts this one. NULL or "" only ends. */
MILLIMON_API void millimon_phase(const char *name);

/* A labelled instant. */
MILLIMON_API void millimon_mark(const char *name);

/* Samples, for an interpreter or a JIT that knows where its time goes */

enum { MILLIMON_INLINED = 1 /* the function was inlined into the one before it in the stack */ };

/* A place in the source. Zero is a fine default for every field but the first. */
typedef struct {
    const char *function, *file;
    uint32_t line;          /* from 1; 0: unknown */
    uint32_t function_line; /* where the function is declared; LLVM's format counts from there */
    uint32_t discriminator; /* separates the blocks of one line */
    uint32_t flags;         /* 0 or MILLIMON_INLINED */
} millimon_location;

/* Adds `weight` samples to the job's profile: at one line, or under a stack, outermost first.
 * A stack past 256 levels or 32 kB loses its outermost ones. */
MILLIMON_API void millimon_sample_line(const millimon_location *at, uint64_t weight);
MILLIMON_API void millimon_sample_stack(const millimon_location *stack, size_t depth,
                                        uint64_t weight);

/* Counts `weight` calls from a line to the function `target`. They are no samples. */
MILLIMON_API void millimon_sample_call(const millimon_location *from, const char *target,
                                       uint64_t weight);

/* Memoization profiles: would caching this function pay? */

typedef struct millimon_memo millimon_memo;

/* float, double, int32_t and int64_t. */
typedef enum { MILLIMON_FLOAT, MILLIMON_DOUBLE, MILLIMON_INT, MILLIMON_INT64 } millimon_type;

enum { MILLIMON_MEMO_MAX_VALUES = 16 /* inputs, and likewise outputs */ };

/* Only the first two fields are required. Zero means none, off or the default in the others. */
typedef struct {
    size_t size; /* sizeof(millimon_memo_options) */
    const char *name;
    const char *signature;      /* such as "f(int,double)" */
    const millimon_type *types; /* of each input, then of each output */
    uint32_t inputs, outputs;
    uint32_t sampling;             /* a millimon_sampling, of calls */
    uint32_t sampling_one_in;      /* x */
    uint64_t period_calls;         /* report after each so many sampled calls */
    double cull_percent;           /* do not list inputs with a smaller share of the calls */
    uint32_t approximation_bits;   /* zero so many low bits of each input; at most 64 */
    uint32_t max_distinct;         /* inputs to keep: 262,144 by default, 16 million at most */
    const char *path;              /* also write MemoiProf's PATH, PATH.index and PATH.partN */
    const char *const *call_sites; /* only for those files; 64 kB in all */
    uint32_t call_site_count;
} millimon_memo_options;

/* It may precede millimon_start. Gives -EINVAL, -E2BIG, -ENAMETOOLONG, -ENOMEM, or -ENOSPC when
 * 256 profiles exist. Then, and when the library is off, `*out` is NULL, which the rest ignore. */
MILLIMON_API int millimon_memo_create(const millimon_memo_options *options, millimon_memo **out);

/* Records a call. `values` points to each input, then to each output; NULL reads as zero. */
MILLIMON_API void millimon_memo_record(millimon_memo *memo, const void *const *values);

/* Sends a report and writes the files. Gives the first failure to write since the last call. */
MILLIMON_API int millimon_memo_report(millimon_memo *memo);

/* Reports likewise, and frees the profile, which no other thread may be using. It is optional:
 * millimon_stop and exit report on the profiles that remain. */
MILLIMON_API int millimon_memo_destroy(millimon_memo *memo);

/* What follows serves the macros, and is not for direct use. */

/* Not 0 once the library is disabled or stopped. Testing it here saves the call. */
MILLIMON_API extern int millimon_off;

static inline int millimon_inline_on(void)
{
    return !__atomic_load_n(&millimon_off, __ATOMIC_RELAXED);
}

static inline void millimon_inline_begin(millimon_region region)
{
    if (millimon_inline_on())
        millimon_begin(region);
}

static inline void millimon_inline_end(millimon_region region)
{
    if (millimon_inline_on())
        millimon_end(region);
}

#define millimon_begin(region) millimon_inline_begin(region)
#define millimon_end(region) millimon_inline_end(region)

/* NOLINTNEXTLINE(readability-non-const-parameter): the atomic store writes to it */
static inline millimon_region millimon_scope_begin(millimon_region *cache, int constant,
                                                   const char *name)
{
    if (!millimon_inline_on())
        return 0;
    /* The acquire pairs with the release below, which follows the region's definition. */
    millimon_region region = constant ? __atomic_load_n(cache, __ATOMIC_ACQUIRE) : 0;
    if (!region) {
        region = millimon_region_define(name, 0);
        if (constant)
            __atomic_store_n(cache, region, __ATOMIC_RELEASE);
    }
    (millimon_begin)(region);
    return region;
}

static inline void millimon_scope_end(const millimon_region *region)
{
    millimon_end(*region);
}

#define MILLIMON_SCOPE_EXPAND(name, id) MILLIMON_SCOPE_DECLARE(name, id)
#define MILLIMON_SCOPE_DECLARE(name, id)                                                           \
    static millimon_region millimon_cache_##id;                                                    \
    __attribute__((cleanup(millimon_scope_end), unused))                                           \
    const millimon_region millimon_scope_##id =                                                    \
        millimon_scope_begin(&millimon_cache_##id, __builtin_constant_p(name), name)

#ifdef __cplusplus
}
#endif

#endif
