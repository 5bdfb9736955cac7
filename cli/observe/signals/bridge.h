/* Holds two process groups together as one job, once the command has made a group of its own.
 *
 * Without `run`, that group would have the number that the caller knows as this program's pid. For
 * a shell's job it would even be the same group as before. So this program leads a group too, and
 * the two share their signals and the terminal. */
#ifndef CLI_OBSERVE_SIGNALS_BRIDGE_H
#define CLI_OBSERVE_SIGNALS_BRIDGE_H

#include "cli/observe/child.h"
#include "cli/observe/signals/witness.h"

struct bridge {
    struct witness near; /* in this program's group, from the start */
    struct witness far;  /* in the command's; alone if that is in another session */
    pid_t group;         /* the command's own; 0 until it has one */
    bool is_detached;    /* it has a session of its own too */
    bool is_piped;
    int terminal; /* -1: none to share */
};

/* Before the child is released. */
void bridge_open(struct bridge *bridge, const struct child *child);

/* Looks whether the command has made its group, which Linux does not announce. True the one time
 * that it finds so. */
bool bridge_extend(struct bridge *bridge, const struct child *child);

/* Listens to the witnesses, and gives each group what the terminal sent to the other. */
void bridge_listen(struct bridge *bridge, bool waits);

/* Gives the command's own group, if it has one, a signal that this program's group got. */
void bridge_send(const struct bridge *bridge, int number);

/* Continues the command, if this signal has stopped it for a terminal that the job has. */
bool bridge_resume(const struct bridge *bridge, int number);

/* Whether SIGSTOP has reached all of the command's own group while that has the terminal, as when
 * an editor or a shell suspends itself. No key would get through then. */
bool bridge_is_suspended(const struct bridge *bridge);

/* Leaves the terminal to the rest of a pipeline, and ends the witnesses. */
void bridge_close(struct bridge *bridge);

static inline bool bridge_is_stop(int number)
{
    return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

#endif
