/* An idle child of this program, which tells it what signals arrive in a process group. Linux does
 * not say who else got a signal, but nobody sends one to a witness alone. */
#ifndef CLI_OBSERVE_SIGNALS_WITNESS_H
#define CLI_OBSERVE_SIGNALS_WITNESS_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

struct witness {
    pid_t pid; /* 0: there is none */
    int socket;
    uint64_t from_terminal; /* bit N - 1 for signal N; the caller clears it */
    struct sighting {
        int64_t count, last_ns;
    } from_programs[NSIG]; /* other than this one; the caller takes from the counts */
};

/* Call it with all signals blocked. `command` is the end of this program's arguments. If it fails,
 * nothing is ever seen. The witness raises SIGCHLD when it has news, and ends with this program.
 * If this program is killed together with `partner`, the witness first kills the group `victims`.
 */
void witness_start(struct witness *witness, char **command, struct witness *partner, pid_t victims);

/* Takes in its news. With `waits`, that is all it has got up to now, even on a busy machine. */
void witness_listen(struct witness *witness, bool waits);

/* SIGSTOP is the one signal that it survives and cannot report. */
bool witness_is_stopped(const struct witness *witness);

void witness_stop(struct witness *witness);

#endif
