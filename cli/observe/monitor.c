#include "cli/observe/monitor.h"

#include <signal.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <unistd.h>

#include "cli/client/job.h"
#include "cli/observe/telemetry.h"
#include "cli/terminal/complain.h"
#include "cli/terminal/text.h"
#include "common/clock.h"
#include "proto/sender/identity.h"

#define FIRST_SAMPLE_NS (10 * NS_PER_MS)
/* CPU time within which a process counts as starting. An exec first frees the old memory. */
#define STARTING_NS (2 * NS_PER_MS)
#define STARTING_COPY_NS (20 * NS_PER_MS)
#define FLUSH_NS (3 * NS_PER_S)
/* Enough for a daemon that is just restarting. */
#define FLUSH_UNCONNECTED_NS (600 * NS_PER_MS)

void monitor_prepare(struct monitor *monitor, const struct options *options)
{
    *monitor = (struct monitor){.options = options};
    if (getrandom(monitor->id, sizeof monitor->id, GRND_NONBLOCK) != sizeof monitor->id) {
        int64_t unique[2] = {clock_read_ns(CLOCK_REALTIME), getpid()};
        memcpy(monitor->id, unique, sizeof monitor->id);
    }
    monitor->has_daemon = daemon_ensure(&monitor->daemon) == 0;
    if (!monitor->has_daemon && !options->quiet)
        complain("going on without a daemon: %s", monitor->daemon.error);
}

static void send_process(struct monitor *monitor, struct member *process, int64_t now_ns)
{
    if (process->exit_sent)
        return;
    /* A shell may become its last command. */
    if (!process->announced || (process->renamed && !process->is_messenger))
        telemetry_process(&monitor->uplink, process);
    process->announced = true;
    process->renamed &= process->is_messenger;
    telemetry_process_usage(&monitor->uplink, process, now_ns);
    /* The root's end is the stream's last word. */
    process->exit_sent = process->end_ns != 0;
    if (process->exit_sent && process != monitor->tree.root)
        telemetry_exit(&monitor->uplink, process, process->wait_status, process->end_ns);
}

static void on_process_end(void *context, struct member *process)
{
    struct monitor *monitor = context;
    if (process->announced)
        send_process(monitor, process, process->end_ns);
}

/* The kernel's high-water mark catches a peak that fell between samples. */
static void send_missed_peak(struct monitor *monitor, const struct sample *sample)
{
    monitor->peak_rss_kb = max_i64(monitor->peak_rss_kb, sample->values[USAGE_RSS_KB]);
    if (monitor->tree.peak_rss_kb <= monitor->peak_rss_kb)
        return;
    monitor->peak_rss_kb = monitor->tree.peak_rss_kb;
    struct sample peak = {.time_ns = sample->time_ns - NS_PER_MS};
    sample_set(&peak, USAGE_RSS_KB, monitor->peak_rss_kb);
    telemetry_usage(&monitor->uplink, NULL, &peak);
    prmon_raise_rss(&monitor->prmon, monitor->peak_rss_kb);
}

static void complain_of_prmon(struct monitor *monitor, int error)
{
    if (!error || monitor->prmon_failed)
        return;
    monitor->prmon_failed = true;
    complain("cannot write the files of --prmon %s: %s", monitor->options->prmon, strerror(-error));
}

/* One that has hardly begun may be a shell's copy, on its way to an exec of `millimon event`. */
static bool deserves_listing(const struct member *process)
{
    bool starting =
        process->read_cpu_ns < (process->stat.is_copy ? STARTING_COPY_NS : STARTING_NS) &&
        (process->stat.state == 'R' || process->stat.state == 'D');
    return !process->end_ns && !process->is_messenger && !starting;
}

/* Call it after a scan. */
static struct sample take_sample(struct monitor *monitor, int64_t now_ns, bool last)
{
    struct sample sample = tree_usage_sample(&monitor->usage, now_ns);
    send_missed_peak(monitor, &sample);
    for (struct member *process = monitor->tree.processes; process; process = process->hh.next)
        if (process->announced || deserves_listing(process))
            send_process(monitor, process, now_ns);
    telemetry_usage(&monitor->uplink, NULL, &sample);
    cgroup_send(&monitor->cgroup, &monitor->uplink);
    prmon_add(&monitor->prmon, &sample, last);
    complain_of_prmon(monitor, monitor->prmon.error);
    return sample;
}

static void deliver(struct monitor *monitor, int64_t now_ns)
{
    uplink_pump(&monitor->uplink, now_ns);
    if (monitor->connections == monitor->uplink.connections)
        return;
    /* The daemon may have started afresh, or the announcements may have been discarded. */
    monitor->connections = monitor->uplink.connections;
    diagnostics_repeat(&monitor->diagnostics);
    for (struct member *process = monitor->tree.processes; process; process = process->hh.next)
        if (process->announced && !process->exit_sent)
            telemetry_process(&monitor->uplink, process);
}

static void raise_file_limit(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

static void introduce(struct monitor *monitor, const char *command)
{
    struct member *root = monitor->tree.root;
    const char *slash = command ? strrchr(command, '/') : NULL;
    const char *name = slash ? slash + 1 : command ? command : root->stat.name;
    const char *job = monitor->options->name ? monitor->options->name : identity_job_name(name);
    /* A daemon that could not be started now may be there later. */
    const char *socket = monitor->daemon.socket[0] ? monitor->daemon.socket : NULL;
    uplink_init(&monitor->uplink, socket);
    telemetry_hello(&monitor->uplink, monitor->id, job, root, name);
    root->announced = true;
    root->renamed = false;
    monitor->connections = 1;
    monitor->rank = command ? identity_rank() : -1;
    monitor->diagnostics.uplink = &monitor->uplink;
    monitor->summary = (struct summary){.socket = socket, .root_pid = root->pid};
}

/* The ranks of a launch share a job and a terminal, so the first speaks for all. */
static bool speaks(const struct monitor *monitor)
{
    return !monitor->options->quiet && monitor->rank <= 0;
}

static void print_address(struct monitor *monitor)
{
    char address[DASHBOARD_ADDRESS_BYTES];
    if (monitor->has_daemon && speaks(monitor) && summary_address(&monitor->summary, address) == 0)
        fprintf(stderr, "millimon: %s\n", text_safe(address, DASHBOARD_ADDRESS_BYTES).text);
}

static void open_extras(struct monitor *monitor, bool takes_messages)
{
    cgroup_find(&monitor->cgroup, monitor->tree.root->pid);
    int error = listener_open(&monitor->listener, takes_messages ? monitor->id : NULL,
                              &monitor->usage, &monitor->uplink);
    if (error)
        diagnostics_post(&monitor->diagnostics, TOPIC_SCRIPTS,
                         "millimon event, phase and mark cannot reach this run");
}

int monitor_open(struct monitor *monitor, pid_t root, const char *command)
{
    raise_file_limit();
    struct tree *tree = &monitor->tree;
    int error = tree_open(tree, root, command != NULL);
    if (error) {
        tree_close(tree);
        return error;
    }
    int64_t now_ns = clock_now_ns();
    if (command)
        tree->root->start_ns = now_ns; /* /proc knows it only to a tick */
    tree->root->binned_ms = now_ns / NS_PER_MS;
    introduce(monitor, command);
    tree_usage_open(&monitor->usage, tree, &monitor->diagnostics, now_ns);
    complain_of_prmon(monitor, prmon_open(&monitor->prmon, monitor->options->prmon,
                                          tree->root->start_ns, monitor->options->interval_ns));
    open_extras(monitor, command != NULL);
    tree->on_end = on_process_end;
    tree->context = monitor;
    tree_scan(tree, now_ns);
    for (struct member *process = tree->processes; process; process = process->hh.next) {
        process->binned_ms = now_ns / NS_PER_MS;
        process->binned_cpu_ns = process->read_cpu_ns;
    }
    cpu_open(&monitor->cpu, tree, &monitor->diagnostics, telemetry_tree_bins(&monitor->uplink));
    if (!command)
        sampler_attach(monitor->sampler, tree);
    deliver(monitor, now_ns);
    print_address(monitor);
    monitor->saver =
        saver_start(monitor->options->output, monitor->summary.socket, root, monitor->id);
    monitor->origin_ns = clock_now_ns();
    monitor->sample_ns = monitor->origin_ns + (command ? FIRST_SAMPLE_NS : 0);
    monitor->advance_ns = monitor->sample_ns;
    return 0;
}

/* A new job is sampled at 10, 30, 90 and 270 ms and so on, so that a short one has figures too. */
static int64_t next_sample_ns(const struct monitor *monitor, int64_t now_ns)
{
    int64_t age_ns = now_ns - monitor->origin_ns, interval_ns = monitor->options->interval_ns;
    if (monitor->tree.adopts && age_ns < interval_ns / 6)
        return monitor->origin_ns + 3 * age_ns;
    return monitor->origin_ns + (age_ns / interval_ns + 1) * interval_ns;
}

static void step(struct monitor *monitor, int64_t now_ns)
{
    bool samples = now_ns >= monitor->sample_ns;
    if (samples) {
        cpu_catch_up(&monitor->cpu, now_ns);
        tree_scan(&monitor->tree, now_ns);
        take_sample(monitor, now_ns, false);
        monitor->sample_ns = next_sample_ns(monitor, now_ns);
    }
    cpu_advance(&monitor->cpu, now_ns, samples);
    sampler_send(monitor->sampler, &monitor->diagnostics);
    /* On the samples' own grid, so that the two share their wake-ups. */
    int64_t period_ns = cpu_period_ns(&monitor->cpu);
    monitor->advance_ns = now_ns + period_ns - (now_ns - monitor->origin_ns) % period_ns;
    deliver(monitor, now_ns);
    if (samples) {
        saver_nudge(monitor->saver, monitor->save_is_urgent);
        monitor->save_is_urgent = false;
    }
}

/* SIGKILL may follow SIGTERM sooner than the next sample would. */
static void hurry_if_terminated(struct monitor *monitor)
{
    sigset_t pending;
    if (!monitor->saver || sigpending(&pending) < 0 || !sigismember(&pending, SIGTERM))
        return;
    monitor->sample_ns = 0;
    monitor->save_is_urgent = true;
}

/* Serves scripts meanwhile. Returns whether one of `fds` is ready. */
static bool pause_for(struct monitor *monitor, const struct pollfd *fds, nfds_t count,
                      int64_t wait_ns)
{
    assert(count <= MONITOR_MOST_FDS);
    struct pollfd all[1 + MONITOR_MOST_FDS] = {{monitor->listener.ready, POLLIN, 0}};
    memcpy(all + 1, fds, count * sizeof *fds);
    int ready = ppoll(all, count + 1, &(struct timespec){.tv_nsec = max_i64(wait_ns, 0)}, NULL);
    if (ready > 0 && all[0].revents) {
        listener_serve(&monitor->listener);
        ready--;
    }
    if (ready > 0)
        hurry_if_terminated(monitor);
    return ready > 0;
}

void monitor_wait(struct monitor *monitor, struct pollfd *fds, nfds_t count)
{
    while (!monitor->tree.root_end_ns) {
        int64_t now_ns = clock_now_ns();
        int64_t wait_ns = min_i64(monitor->advance_ns, monitor->sample_ns) - now_ns;
        if (wait_ns <= 0) {
            step(monitor, now_ns);
            wait_ns = min_i64(monitor->advance_ns, monitor->sample_ns) - clock_now_ns();
        }
        if (pause_for(monitor, fds, count, wait_ns))
            return;
    }
}

static void print_report(struct monitor *monitor, bool delivered)
{
    if (monitor->options->quiet || (delivered && !speaks(monitor)))
        return;
    if (delivered)
        summary_print(&monitor->summary);
    else if (monitor->uplink.refusal[0])
        complain("no report, since the daemon refused the job: %s", monitor->uplink.refusal);
    else if (monitor->has_daemon)
        complain("no report, since the daemon at %s does not answer", monitor->daemon.socket);
}

static void send_end(struct monitor *monitor)
{
    struct tree *tree = &monitor->tree;
    int64_t now_ns = clock_now_ns();
    cpu_catch_up(&monitor->cpu, now_ns);
    tree_scan(tree, now_ns);
    struct sample last = take_sample(monitor, now_ns, true);
    int64_t left = last.values[USAGE_PROCESSES];
    listener_close(&monitor->listener, &last);
    cpu_finish(&monitor->cpu, now_ns);
    sampler_finish(monitor->sampler, tree, &monitor->diagnostics);
    if (tree->hidden_peak_kb && !monitor->peak_rss_kb)
        diagnostics_post(&monitor->diagnostics, TOPIC_RSS,
                         "the job ended before its first sample; its peak was %s at most",
                         format_kb((double)tree->hidden_peak_kb).text);
    /* The last bin has to lie within the job's life. */
    int64_t end_ns = (now_ns / NS_PER_MS + 1) * NS_PER_MS;
    if (!tree->root_end_ns) {
        diagnostics_post(&monitor->diagnostics, TOPIC_WATCH, JOB_WATCH_STOPPED);
        telemetry_leave(&monitor->uplink, end_ns);
        return;
    }
    if (left)
        diagnostics_post(
            &monitor->diagnostics, TOPIC_ORPHANS,
            "%d still ran when the main process ended; their later work is not counted", (int)left);
    telemetry_exit(&monitor->uplink, NULL, tree->root_status, end_ns);
}

void monitor_close(struct monitor *monitor)
{
    send_end(monitor);
    int root_status = monitor->tree.root_end_ns ? monitor->tree.root_status : -1;
    cpu_close(&monitor->cpu);
    tree_usage_close(&monitor->usage);
    tree_close(&monitor->tree);
    prmon_close(&monitor->prmon);
    struct uplink *uplink = &monitor->uplink;
    uplink->retry_ns = 0;
    uplink_pump(uplink, clock_now_ns());
    int64_t patience_ns = uplink->fd >= 0       ? FLUSH_NS
                          : uplink->connections ? FLUSH_UNCONNECTED_NS
                                                : 0;
    bool delivered = uplink_flush(uplink, clock_now_ns() + patience_ns);
    uplink_close(uplink);
    monitor->output_failed = !saver_finish(monitor->saver, root_status) && monitor->options->output;
    /* After a failure the others end only once the launcher has seen this one do so. */
    monitor->summary.awaits_ranks = monitor->rank == 0 && root_status == 0;
    print_report(monitor, delivered);
}
