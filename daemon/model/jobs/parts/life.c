#include "daemon/model/jobs/parts/life.h"

#include <signal.h>

#include "proto/frames/frame.h"

const char *state_name(enum state state)
{
    static const char *const names[] = {"running", "finished", "vanished", "killed"};
    return names[state];
}

bool life_is_worse(const struct life *life, const struct life *than)
{
    if (life->state != than->state)
        return life->state > than->state;
    /* One process's success says nothing of another that nobody saw end. */
    if (than->exit_code == EXIT_UNWATCHED)
        return life->exit_code > 0;
    return than->exit_code <= 0 &&
           (life->exit_code > than->exit_code || life->exit_code == EXIT_UNWATCHED);
}

bool life_lacks_status(const struct life *life)
{
    return life->state == STATE_FINISHED && life->exit_code == UNMEASURED;
}

bool life_is_crash(const struct life *life)
{
    int signal = life->state == STATE_KILLED ? life->signal : 0;
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE ||
           signal == SIGABRT || signal == SIGTRAP || signal == SIGSYS;
}

const char *signal_name(int number)
{
    /* clang-format off */
#define NAME(signal) [signal] = #signal
    static const char *const names[NSIG] = {
        NAME(SIGHUP), NAME(SIGINT), NAME(SIGQUIT), NAME(SIGILL), NAME(SIGTRAP), NAME(SIGABRT),
        NAME(SIGBUS), NAME(SIGFPE), NAME(SIGKILL), NAME(SIGUSR1), NAME(SIGSEGV), NAME(SIGUSR2),
        NAME(SIGPIPE), NAME(SIGALRM), NAME(SIGTERM), NAME(SIGXCPU), NAME(SIGXFSZ), NAME(SIGSYS)};
#undef NAME
    /* clang-format on */
    return number > 0 && number < NSIG ? names[number] : NULL;
}

#define LIFE(...) FIELD(struct life, __VA_ARGS__)

static const struct field fields[] = {LIFE(state, .most = STATE_KILLED),
                                      LIFE(start_ms),
                                      LIFE(end_ms),
                                      LIFE(exit_code),
                                      LIFE(signal),
                                      {0}};

const struct part life_part = {.version = 1, .fields = fields};
