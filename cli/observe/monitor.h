/* What `run` and `watch` share: the sources of measurements, their schedule, and where they go. */
#ifndef CLI_OBSERVE_MONITOR_H
#define CLI_OBSERVE_MONITOR_H

#include <poll.h>

#include "cli/client/daemon.h"
#include "cli/observe/cpu/cpu.h"
#include "cli/observe/options.h"
#include "cli/observe/prmon.h"
#include "cli/observe/sampler/sampler.h"
#include "cli/observe/script/listener.h"
#include "cli/observe/tree/cgroup.h"
#include "cli/observe/tree/usage.h"
#include "cli/report/saver.h"
#include "cli/report/summary.h"

struct monitor {
    const struct options *options;
    uint8_t id[FRAME_ID_BYTES];
    struct daemon_address daemon;
    bool has_daemon;
    int32_t rank; /* of the command; -1 if it has none, or is watched */

    struct tree tree;
    struct tree_usage usage;
    struct cpu cpu;
    struct cgroup_reader cgroup;
    struct listener listener;
    struct sampler *sampler; /* may be NULL */

    struct uplink uplink;
    struct diagnostics_log diagnostics;
    struct prmon prmon;
    struct summary summary;
    struct saver *saver; /* may be NULL */
    bool prmon_failed, output_failed;
    bool save_is_urgent;

    int64_t advance_ns, sample_ns; /* when each is next due */
    int64_t origin_ns;             /* of the schedule of samples */
    int64_t peak_rss_kb;           /* the highest sent */
    unsigned connections;          /* of the uplink, when the processes were last announced */
};

/* Finds or starts the daemon, and draws the id. Call it before starting a child. */
void monitor_prepare(struct monitor *monitor, const struct options *options);

/* Starts to measure, and prints the dashboard's address. `command` names a root that is a held
 * child of this program, and is NULL for any other. Returns 0, or a negative errno if the root
 * cannot be read; then nothing more is to be called. */
int monitor_open(struct monitor *monitor, pid_t root, const char *command);

enum { MONITOR_MOST_FDS = 3 };

/* Measures until one of the descriptors is ready, or the root has ended. */
void monitor_wait(struct monitor *monitor, struct pollfd *fds, nfds_t count);

/* Takes the last sample, delivers it, prints the report and frees everything. */
void monitor_close(struct monitor *monitor);

#endif
