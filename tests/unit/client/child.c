#include "tests/unit/client/child.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TIME_LIMIT_S = 60 };

int child_run(void (*body)(void))
{
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        static const int caught_by_cmocka[] = {SIGFPE, SIGILL, SIGSEGV, SIGBUS, SIGSYS};
        for (size_t i = 0; i < sizeof caught_by_cmocka / sizeof *caught_by_cmocka; i++)
            signal(caught_by_cmocka[i], SIG_DFL);
        alarm(TIME_LIMIT_S);
        setenv("MILLIMON_SOCKET", "/dev/null/none", 1);
        body();
        _exit(0);
    }
    int status;
    if (child < 0 || waitpid(child, &status, 0) != child)
        return -1;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void child_fail(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: failed: %s\n", file, line, condition);
    _exit(99);
}

static void *resolve(shared_place place)
{
    if (!place)
        return NULL;
    return session.arena.segments[shared_place_segment(place)].base + shared_place_offset(place);
}

struct board *child_board(uint32_t index)
{
    CHECK(index < session.header->board_count);
    return resolve(session.header->boards[index]);
}

uint64_t child_span_count(uint32_t region)
{
    uint64_t count = 0;
    for (uint32_t i = 0; i < session.header->board_count; i++)
        for (const struct board_pair *pair = resolve(child_board(i)->first_pair); pair;
             pair = resolve(pair->next))
            count += pair->region == region ? pair->figures.sequence / 2 : 0;
    return count;
}
