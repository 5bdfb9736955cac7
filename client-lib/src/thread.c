#include "client-lib/src/thread.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "client-lib/src/clock.h"
#include "client-lib/src/definitions.h"
#include "client-lib/src/helper.h"
#include "client-lib/src/proc.h"
#include "client-lib/src/recorder.h"
#include "client-lib/src/session.h"
#include "client-lib/src/snapshot.h"

enum {
    FRESH_BOARDS = 32, /* up to here none is reused, so that each row of /threads is one thread */
    NAMES_PER_REFRESH = 16,
};

/* A board's private side. It outlives its thread, and passes with the board to a later one. */
struct thread {
    struct thread_clock clock;
    struct recorder recorder;
    struct thread *next_free;
    bool held; /* under the session's lock */
};

static THREAD_LOCAL struct {
    /* NULL during an update too, so that a signal handler cannot start another. */
    struct thread *volatile ready;
    struct thread *own;
    /* Open when the thread forked or began to exit. Their ends are no fault of the program's. */
    uint64_t abandoned_spans;
    bool refused;
} local;

static pthread_key_t exit_key;

/* Under the session's lock. */
static struct thread *threads[FRAME_MAX_THREADS];
static uint32_t thread_count;
static struct thread *free_threads;

static void *allocate_shared(size_t size, shared_place *place)
{
    unsigned segments = LOAD(session.arena.count);
    void *memory = arena_allocate(&session.arena, size, place);
    if (LOAD(session.arena.count) != segments)
        helper_wake();
    return memory;
}

static struct board_group *allocate_group_locked(shared_place *place)
{
    return allocate_shared(sizeof(struct board_group), place);
}

static struct board_group *allocate_group(shared_place *place)
{
    struct guard guard;
    if (!guard_enter(&guard))
        return NULL;
    pthread_mutex_lock(&session.lock);
    struct board_group *group = allocate_group_locked(place);
    pthread_mutex_unlock(&session.lock);
    guard_leave(&guard);
    return group;
}

static void measure(unsigned flags, struct recorder_extras *extras)
{
    struct guard guard;
    if (!guard_enter(&guard))
        return;
    if (flags & REGION_CPU)
        extras->cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    if (flags & REGION_MEMORY)
        snapshot_memory(&extras->vmem_kb, &extras->rss_kb);
    guard_leave(&guard);
}

static struct thread *create_thread(void)
{
    static const struct recorder_services under_lock = {.allocate_group = allocate_group_locked};
    static const struct recorder_services services = {allocate_group, definitions_region_flags,
                                                      measure};
    struct thread *thread =
        mmap(NULL, sizeof *thread, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (thread == MAP_FAILED)
        return NULL;
    shared_place place;
    struct board *board = allocate_shared(sizeof *board, &place);
    if (!board || recorder_init(&thread->recorder, board, &under_lock) < 0) {
        munmap(thread, sizeof *thread);
        return NULL;
    }
    thread->recorder.services = &services;
    thread->clock.use_ticks = session.ticks_trusted;
    threads[thread_count] = thread;
    STORE(session.header->boards[thread_count], place);
    STORE_RELEASE(session.header->board_count, ++thread_count);
    return thread;
}

static void write_name(struct board *board, const char name[16])
{
    uint64_t words[BOARD_NAME_WORDS];
    memcpy(words, name, sizeof words);
    for (size_t i = 0; i < BOARD_NAME_WORDS; i++)
        STORE(board->name[i], words[i]);
}

static void write_own_name(struct board *board)
{
    char name[16] = {0};
    prctl(PR_GET_NAME, name);
    write_name(board, name);
}

static struct thread *take_thread(void)
{
    struct thread *thread = NULL;
    pthread_mutex_lock(&session.lock);
    if (thread_count < FRESH_BOARDS || (!free_threads && thread_count < FRAME_MAX_THREADS))
        thread = create_thread();
    if (!thread && free_threads) {
        thread = free_threads;
        free_threads = thread->next_free;
    }
    if (thread) {
        thread->held = true;
        STORE(thread->recorder.board->tid, (uint32_t)syscall(SYS_gettid));
        write_own_name(thread->recorder.board);
    }
    pthread_mutex_unlock(&session.lock);
    return thread;
}

static void attach(void)
{
    struct guard guard;
    if (local.refused || !session_enter(&guard))
        return;
    if (!local.own) { /* a signal handler may have got here first */
        local.own = take_thread();
        local.ready = local.own;
    }
    local.refused = !local.own;
    if (local.own)
        pthread_setspecific(exit_key, local.own);
    else
        session_refuse();
    guard_leave(&guard);
}

static ALWAYS_INLINE void begin_update(void)
{
    local.ready = NULL;
    atomic_signal_fence(memory_order_seq_cst);
}

static ALWAYS_INLINE void end_update(struct thread *thread)
{
    atomic_signal_fence(memory_order_seq_cst);
    local.ready = thread;
}

/* Begins an update, with the board brought up to the present. NULL: drop the call. */
static struct thread *open_board(int64_t *now_ns)
{
    if (!millimon_inline_on())
        return NULL;
    if (!local.own)
        attach();
    struct thread *thread = local.ready;
    if (!thread) {
        if (local.own)
            session_refuse();
        return NULL;
    }
    begin_update();
    *now_ns = clock_read(&thread->clock);
    recorder_advance(&thread->recorder, *now_ns);
    return thread;
}

static NEVER_INLINE void begin_in_general(millimon_region region)
{
    int64_t now_ns;
    struct thread *thread = open_board(&now_ns);
    if (!thread)
        return;
    recorder_begin(&thread->recorder, region, now_ns);
    end_update(thread);
}

static bool excuse_stray_end(void)
{
    if (!local.abandoned_spans)
        return false;
    local.abandoned_spans--;
    return true;
}

static NEVER_INLINE void end_in_general(millimon_region region)
{
    if (!local.own && excuse_stray_end())
        return;
    int64_t now_ns;
    struct thread *thread = open_board(&now_ns);
    if (!thread)
        return;
    if (!recorder_end(&thread->recorder, region, now_ns) && !excuse_stray_end())
        recorder_count_error(&thread->recorder);
    end_update(thread);
}

/* Apart, so that millimon_end makes only tail calls and has no registers to save. */
static NEVER_INLINE void drain_and_end_update(struct thread *thread)
{
    recorder_drain(&thread->recorder);
    end_update(thread);
}

/* The parentheses keep the header's macros of the same names from expanding. */
void(millimon_begin)(millimon_region region)
{
    struct thread *thread = local.ready;
    if (LIKELY(thread && millimon_inline_on())) {
        begin_update();
        int64_t now_ns;
        bool done = clock_extrapolate(&thread->clock, clock_tick(), &now_ns) &&
                    recorder_try_begin(&thread->recorder, region, now_ns);
        end_update(thread);
        if (LIKELY(done))
            return;
    }
    begin_in_general(region);
}

void(millimon_end)(millimon_region region)
{
    struct thread *thread = local.ready;
    if (LIKELY(thread && millimon_inline_on())) {
        begin_update();
        int64_t now_ns;
        bool done = clock_extrapolate(&thread->clock, clock_tick(), &now_ns) &&
                    recorder_try_end(&thread->recorder, region, now_ns);
        if (UNLIKELY(done && thread->recorder.pending_count == BOARD_PENDING)) {
            drain_and_end_update(thread);
            return;
        }
        end_update(thread);
        if (LIKELY(done))
            return;
    }
    end_in_general(region);
}

void millimon_idle_begin(void)
{
    int64_t now_ns;
    struct thread *thread = open_board(&now_ns);
    if (!thread)
        return;
    recorder_idle_begin(&thread->recorder, now_ns);
    end_update(thread);
}

void millimon_idle_end(void)
{
    if (!local.own && excuse_stray_end())
        return;
    int64_t now_ns;
    struct thread *thread = open_board(&now_ns);
    if (!thread)
        return;
    if (!recorder_idle_end(&thread->recorder, now_ns) && !excuse_stray_end())
        recorder_count_error(&thread->recorder);
    end_update(thread);
}

static void abandon_spans(const struct recorder *recorder)
{
    local.abandoned_spans += recorder->depth + recorder->excess_depth + recorder->idle_depth;
}

static void on_thread_exit(void *unused)
{
    (void)unused;
    int64_t now_ns;
    struct thread *thread = local.own ? open_board(&now_ns) : NULL;
    if (!thread)
        return;
    abandon_spans(&thread->recorder);
    recorder_retire(&thread->recorder, now_ns);
    struct guard guard;
    if (!guard_enter(&guard))
        return;
    local.own = NULL;
    pthread_mutex_lock(&session.lock);
    write_own_name(thread->recorder.board);
    thread->held = false;
    thread->next_free = free_threads;
    free_threads = thread;
    pthread_mutex_unlock(&session.lock);
    guard_leave(&guard);
}

int thread_prepare(void)
{
    return -pthread_key_create(&exit_key, on_thread_exit);
}

void thread_refresh_names(void)
{
    static uint32_t turn;
    pthread_mutex_lock(&session.lock);
    for (uint32_t i = 0; i < NAMES_PER_REFRESH && i < thread_count; i++) {
        const struct thread *thread = threads[turn++ % thread_count];
        char name[16];
        if (thread->held && proc_read_thread_name(LOAD(thread->recorder.board->tid), name) == 0)
            write_name(thread->recorder.board, name);
    }
    pthread_mutex_unlock(&session.lock);
}

bool thread_interrupted(void)
{
    return local.own && !local.ready;
}

void thread_after_fork(void)
{
    if (local.own)
        abandon_spans(&local.own->recorder);
    local.ready = NULL;
    local.own = NULL;
    local.refused = false;
    for (uint32_t i = 0; i < thread_count; i++)
        if (threads[i])
            munmap(threads[i], sizeof *threads[i]);
    memset((void *)threads, 0, thread_count * sizeof(struct thread *));
    thread_count = 0;
    free_threads = NULL;
}
