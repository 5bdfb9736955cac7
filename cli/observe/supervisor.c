#include "cli/observe/supervisor.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/clock.h"
#include "proto/sender/identity.h"

enum {
    CHECK_MS = 1000,
    /* For a person or another job to restart the daemon, or a daemon to mend its socket. */
    GRACE_MS = 2000,
    RETRY_LEAST_MS = 50,
    RETRY_MOST_MS = 30000,
};

void supervisor_open(struct supervisor *supervisor, const struct options *options)
{
    struct daemon_address *address = &supervisor->address;
    supervisor->keeps = options->output != NULL;
    supervisor->has_daemon =
        daemon_ensure(address, supervisor->keeps ? DAEMON_TO_KEEP : DAEMON_TO_RECORD) == 0;
    if (!supervisor->has_daemon) {
        if (!options->quiet || supervisor->keeps)
            complain("going on without a daemon: %s", address->error);
        return;
    }
    daemon_read_note(address->socket, &supervisor->note);
    if (address->is_spare && address->error[0] && !options->quiet && identity_rank() <= 0)
        complain("using a spare daemon: %s", address->error);
    /* The first release's library looks in the runtime folder even if there is none. */
    if (address->is_spare ||
        (paths_is_in_tmp(address->socket) && identity_variable(PATHS_RUNTIME_VARIABLE)))
        setenv("MILLIMON_SOCKET", address->socket, 1);
}

static bool may_restart(struct supervisor *supervisor)
{
    daemon_read_note(supervisor->address.socket, &supervisor->note);
    return supervisor->note.history[0] && (supervisor->note.is_on_demand || supervisor->keeps);
}

/* It would pass its ulimit -v on, so a job that has none should be first. */
static bool is_unfit_to_restart(const struct supervisor *supervisor)
{
    struct rlimit room;
    return !supervisor->address.is_spare && getrlimit(RLIMIT_AS, &room) == 0 &&
           room.rlim_max != RLIM_INFINITY;
}

bool supervisor_check(struct supervisor *supervisor, struct uplink *uplink, struct tree *tree,
                      int64_t now_ns)
{
    bool is_connected = uplink->fd >= 0;
    bool has_changed = is_connected != supervisor->was_connected;
    supervisor->was_connected = is_connected;
    if (now_ns < supervisor->check_ns && !has_changed)
        return false;
    supervisor->check_ns = now_ns + CHECK_MS * NS_PER_MS;
    if (is_connected && access(supervisor->address.socket, F_OK) == 0) {
        supervisor->missing_since_ns = 0;
        return false;
    }
    if (!supervisor->missing_since_ns)
        supervisor->missing_since_ns = now_ns;
    if (!may_restart(supervisor))
        return false;
    if ((is_connected || !supervisor->note.is_on_demand || is_unfit_to_restart(supervisor)) &&
        now_ns - supervisor->missing_since_ns < GRACE_MS * NS_PER_MS)
        return false;
    int error = daemon_restart(&supervisor->address, supervisor->note.history, 0);
    tree_disown(tree, supervisor->address.started);
    supervisor->check_ns =
        now_ns + clamp_i64(now_ns - supervisor->missing_since_ns, RETRY_LEAST_MS * NS_PER_MS,
                           RETRY_MOST_MS * NS_PER_MS);
    if (!error && !uplink->refusal[0])
        uplink_connect_anew(uplink);
    return !error;
}

bool supervisor_replace(struct supervisor *supervisor, struct uplink *uplink)
{
    struct daemon_address *address = &supervisor->address;
    bool is_found =
        may_restart(supervisor) && daemon_restart(address, supervisor->note.history, GRACE_MS) == 0;
    if (supervisor->keeps && !(is_found && daemon_answers(address->socket)))
        is_found = daemon_ensure(address, DAEMON_TO_KEEP) == 0;
    supervisor->has_daemon |= is_found;
    uplink_connect_anew(uplink);
    return is_found;
}
