#include "client-lib/src/memo/memo.h"

#include <errno.h>

#include "client-lib/src/memo/profile.h"
#include "client-lib/src/session/session.h"

/* Taken before a profile's own. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* A slot is set only to a complete profile, and cleared before it is closed, so the child of a fork
 * at any moment can walk them. */
static millimon_memo *profiles[MEMO_MAX_PROFILES];
static uint32_t next_index;

/* With a NULL `from` it adds, and with a NULL `to` it removes. False: there is no such slot. */
static bool replace(const millimon_memo *from, millimon_memo *to)
{
    pthread_mutex_lock(&lock);
    size_t slot = 0;
    while (slot < MEMO_MAX_PROFILES && profiles[slot] != from)
        slot++;
    if (slot < MEMO_MAX_PROFILES) {
        if (to)
            to->index = next_index++;
        profiles[slot] = to;
    }
    pthread_mutex_unlock(&lock);
    return slot < MEMO_MAX_PROFILES;
}

static int create(const millimon_memo_options *options, millimon_memo **out)
{
    session_prepare();
    millimon_memo *memo;
    int error = memo_profile_open(options, &memo);
    if (error)
        return error;
    if (!replace(NULL, memo)) {
        memo_profile_close(memo);
        session_refuse();
        return -ENOSPC;
    }
    *out = memo;
    return 0;
}

int millimon_memo_create(const millimon_memo_options *options, millimon_memo **out)
{
    if (!out)
        return -EINVAL;
    *out = NULL;
    if (!millimon_inline_on())
        return 0;
    struct guard guard;
    if (!guard_enter(&guard))
        return -EDEADLK;
    int error = create(options, out);
    guard_leave(&guard);
    return error;
}

void millimon_memo_record(millimon_memo *memo, const void *const *values)
{
    struct guard guard;
    if (!memo || !sampler_keeps(&memo->sampler) || !session_enter(&guard))
        return;
    memo_profile_add(memo, values);
    guard_leave(&guard);
}

int millimon_memo_report(millimon_memo *memo)
{
    if (!memo)
        return 0;
    struct guard guard;
    if (session_enter(&guard))
        memo_profile_send(memo);
    else if (!guard_enter(&guard))
        return -EDEADLK;
    int error = memo_profile_write(memo);
    guard_leave(&guard);
    return error;
}

int millimon_memo_destroy(millimon_memo *memo)
{
    if (!memo)
        return 0;
    struct guard guard;
    if (session_enter(&guard))
        memo_profile_finish(memo);
    else if (!guard_enter(&guard))
        return -EDEADLK;
    int error = memo_profile_write(memo);
    replace(memo, NULL);
    memo_profile_close(memo);
    guard_leave(&guard);
    return error;
}

static void visit_locked(void (*visit)(millimon_memo *))
{
    for (size_t slot = 0; slot < MEMO_MAX_PROFILES; slot++)
        if (profiles[slot])
            visit(profiles[slot]);
}

static void visit_all(void (*visit)(millimon_memo *))
{
    pthread_mutex_lock(&lock);
    visit_locked(visit);
    pthread_mutex_unlock(&lock);
}

void memo_tick(void)
{
    if (pthread_mutex_trylock(&lock) != 0)
        return;
    visit_locked(memo_profile_tick);
    pthread_mutex_unlock(&lock);
}

void memo_flush(void)
{
    visit_all(memo_profile_send);
}

void memo_finish(void)
{
    visit_all(memo_profile_finish);
}

/* Nobody is left to hear of a failure, except through MILLIMON_LOG. */
static void write_files(millimon_memo *memo)
{
    (void)memo_profile_write(memo);
}

void memo_write_files(void)
{
    visit_all(write_files);
}

void memo_after_fork(bool usable)
{
    pthread_mutex_init(&lock, NULL);
    for (size_t slot = 0; slot < MEMO_MAX_PROFILES; slot++)
        if (profiles[slot])
            memo_profile_after_fork(profiles[slot], usable);
}
