#include "cli/observe/signals/bridge.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "common/numbers.h"

void bridge_open(struct bridge *bridge, const struct child *child)
{
    *bridge = (struct bridge){.terminal = -1, .is_piped = child->is_piped};
    witness_start(&bridge->near, child->command, NULL, 0);
    /* timeout will make its group, and what it starts may not get over a moment without the
     * terminal. In this program's place it would lead a group from the start. */
    if (getpgrp() == getpid() && strcmp(basename(child->command[0]), "timeout") == 0)
        setpgid(child->pid, child->pid);
    bridge_extend(bridge, child);
}

static bool is_in_foreground(const struct bridge *bridge)
{
    pid_t holder = tcgetpgrp(bridge->terminal);
    return holder == getpid() || holder == bridge->group;
}

/* False if it is not the job's to give. A command that has it may be handing it on just now. */
static bool give_terminal(const struct bridge *bridge, pid_t group)
{
    return tcgetpgrp(bridge->terminal) == group ||
           (is_in_foreground(bridge) && tcsetpgrp(bridge->terminal, group) == 0);
}

/* Programs check that they are in the foreground. But the rest of a pipeline has to get Ctrl-C
 * before it sees its input end, so there the command has the terminal only once it uses it. */
static void offer_terminal(const struct bridge *bridge)
{
    if (!bridge->is_piped)
        give_terminal(bridge, bridge->group);
}

bool bridge_extend(struct bridge *bridge, const struct child *child)
{
    if (bridge->group || getpgid(child->pid) != child->pid)
        return false;
    bridge->group = child->pid;
    bridge->is_detached = getsid(child->pid) == child->pid;
    setpgid(0, 0);
    if (bridge->near.pid)
        setpgid(bridge->near.pid, getpid());
    /* SIGKILL cannot be passed on by those whom it kills. */
    witness_start(&bridge->far, child->command, &bridge->near, bridge->group);
    if (bridge->far.pid)
        setpgid(bridge->far.pid, bridge->is_detached ? bridge->far.pid : bridge->group);
    if (!bridge->is_detached)
        bridge->terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    offer_terminal(bridge);
    /* It may have tried the terminal already, and been stopped for that. */
    if (is_in_foreground(bridge))
        killpg(bridge->group, SIGCONT);
    return true;
}

void bridge_send(const struct bridge *bridge, int number)
{
    if (!bridge->group)
        return;
    if (number == SIGCONT)
        offer_terminal(bridge);
    /* In a session with no shell, Linux discards the other stop signals. */
    killpg(bridge->group, bridge->is_detached && bridge_is_stop(number) ? SIGSTOP : number);
}

/* Only one group can have the terminal, so it goes to whichever is stopped for lack of it. This
 * program's is signalled as group 0, since in a container it may be 1, which means everyone. */
static bool resume(const struct bridge *bridge, bool is_far, int number)
{
    return (number == SIGTTIN || number == SIGTTOU) &&
           give_terminal(bridge, is_far ? bridge->group : getpid()) &&
           killpg(is_far ? bridge->group : 0, SIGCONT) == 0;
}

bool bridge_resume(const struct bridge *bridge, int number)
{
    return bridge->group && resume(bridge, true, number);
}

bool bridge_is_suspended(const struct bridge *bridge)
{
    return bridge->terminal >= 0 && tcgetpgrp(bridge->terminal) == bridge->group &&
           witness_is_stopped(&bridge->far);
}

static void share(struct bridge *bridge, struct witness *witness, bool waits)
{
    witness_listen(witness, waits);
    bool is_far = witness == &bridge->far;
    while (bridge->group && witness->from_terminal) {
        int number = (int)take_bit(&witness->from_terminal) + 1;
        if (resume(bridge, is_far, number))
            continue;
        if (is_far)
            killpg(0, number);
        else
            bridge_send(bridge, number);
    }
    witness->from_terminal = 0;
}

void bridge_listen(struct bridge *bridge, bool waits)
{
    share(bridge, &bridge->far, waits);
    share(bridge, &bridge->near, waits);
}

void bridge_close(struct bridge *bridge)
{
    if (bridge->group) {
        share(bridge, &bridge->far, true);
        give_terminal(bridge, getpid());
        share(bridge, &bridge->near, true);
    }
    witness_stop(&bridge->far);
    witness_stop(&bridge->near);
}
