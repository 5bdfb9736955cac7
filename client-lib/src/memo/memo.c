#include "client-lib/src/memo/memo.h"

#include <errno.h>

#include "client-lib/src/session/session.h"

/* Taken before a profile's own. */
static struct lock lock = LOCK_INIT;
/* A slot is set only to a complete profile, and cleared before it is closed, so the child of a fork
 * at any moment can walk them. */
static millimon_memo *profiles[MEMO_MAX_PROFILES];
static uint32_t next_index;

/* With a NULL `from` it adds, and with a NULL `to` it removes. False: there is no such slot. */
static bool replace(const millimon_memo *from, millimon_memo *to)
{
    lock_take(&lock);
    size_t slot = 0;
    while (slot < MEMO_MAX_PROFILES && profiles[slot] != from)
        slot++;
    if (slot < MEMO_MAX_PROFILES) {
        if (to)
            to->index = next_index++;
        profiles[slot] = to;
    }
    lock_release(&lock);
    return slot < MEMO_MAX_PROFILES;
}

int memo_create(const millimon_memo_options *options, millimon_memo **out)
{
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

void memo_destroy(millimon_memo *memo)
{
    replace(memo, NULL);
    memo_profile_close(memo);
}

static void visit_locked(void (*visit)(millimon_memo *))
{
    for (size_t slot = 0; slot < MEMO_MAX_PROFILES; slot++)
        if (profiles[slot])
            visit(profiles[slot]);
}

void memo_visit(void (*visit)(millimon_memo *))
{
    lock_take(&lock);
    visit_locked(visit);
    lock_release(&lock);
}

void memo_tick(void)
{
    if (!lock_try(&lock))
        return;
    visit_locked(memo_profile_tick);
    lock_release(&lock);
}

/* Nobody is left to hear of a failure, except through MILLIMON_LOG. */
static void write_files(millimon_memo *memo)
{
    (void)memo_profile_write(memo);
}

void memo_write_files(void)
{
    memo_visit(write_files);
}

void memo_after_fork(bool usable)
{
    pthread_mutex_init(&lock.mutex, NULL);
    for (size_t slot = 0; slot < MEMO_MAX_PROFILES; slot++)
        if (profiles[slot])
            memo_profile_after_fork(profiles[slot], usable);
}
