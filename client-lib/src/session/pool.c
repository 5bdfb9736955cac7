#include "client-lib/src/session/pool.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "client-lib/src/api/helper.h"
#include "client-lib/src/host/proc.h"
#include "client-lib/src/session/definitions.h"
#include "client-lib/src/session/session.h"
#include "client-lib/src/session/snapshot.h"

enum {
    FRESH_BOARDS = 32, /* up to here none is reused, so that each row of /threads is one thread */
    NAMES_PER_REFRESH = 16,
};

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

struct thread *pool_take(void)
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

void pool_give_back(struct thread *thread)
{
    pthread_mutex_lock(&session.lock);
    write_own_name(thread->recorder.board);
    thread->held = false;
    thread->next_free = free_threads;
    free_threads = thread;
    pthread_mutex_unlock(&session.lock);
}

void pool_refresh_names(void)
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

void pool_after_fork(void)
{
    for (uint32_t i = 0; i < thread_count; i++)
        if (threads[i])
            munmap(threads[i], sizeof *threads[i]);
    memset((void *)threads, 0, thread_count * sizeof(struct thread *));
    thread_count = 0;
    free_threads = NULL;
}
