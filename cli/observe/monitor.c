#include "cli/observe/monitor.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/client/job.h"
#include "cli/terminal/complain.h"
#include "cli/terminal/text.h"
#include "common/clock.h"
#include "proto/sender/identity.h"

#define FIRST_SAMPLE_NS (10 * NS_PER_MS)
/* CPU time within which a process counts as starting. An exec first frees the old memory. */
#define STARTING_NS (2 * NS_PER_MS)
#define STARTING_COPY_NS (20 * NS_PER_MS)
/* A notice stays, and most jobs soon outgrow what is in doubt about their start. */
#define PEAKS_SETTLE_NS (10 * NS_PER_S)

/* In place of the wait status of a tree that is left running. */
enum { STATUS_RUNS_ON = -2 };

struct monitor *monitor_prepare(const struct options *options)
{
    static struct monitor only;
    struct monitor *monitor = &only;
    monitor->options = options;
    if (getrandom(monitor->id, sizeof monitor->id, GRND_NONBLOCK) != sizeof monitor->id) {
        int64_t unique[2] = {clock_read_ns(CLOCK_REALTIME), getpid()};
        memcpy(monitor->id, unique, sizeof monitor->id);
    }
    supervisor_open(&monitor->supervisor, options);
    if (options->command)
        batch_prepare(&monitor->batch);
    monitor->sampler = sampler_prepare(options);
    return monitor;
}

static void announce(struct uplink *uplink, const struct member *process)
{
    struct frame_process frame = {
        .start_ns = process->start_ns,
        .start_ticks = process->stat.start_ticks,
        .parent_start_ticks = process->first_parent_ticks,
        .pid = (uint32_t)process->pid,
        .parent_pid = (uint32_t)process->first_parent_pid,
    };
    const char *name = process->stat.name;
    struct frame_inner_process inner = {.process = frame};
    if (procfs_inner_pid(process->files[FILE_FOLDER], &inner.pid, &inner.pid_namespace))
        uplink_queue(uplink, FRAME_INNER_PROCESS, &inner, sizeof inner, name, strlen(name));
    uplink_queue(uplink, FRAME_PROCESS, &frame, sizeof frame, name, strlen(name));
}

/* `frame` is whole, with its header filled in. Without `about`, it is about the whole tree. */
static void queue(struct uplink *uplink, const struct member *about,
                  const struct frame_header *frame)
{
    if (!about) {
        uplink_queue(uplink, frame->type, frame, frame->size, NULL, 0);
        return;
    }
    struct frame_about wrapper = {.start_ticks = about->stat.start_ticks,
                                  .pid = (uint32_t)about->pid};
    uplink_queue(uplink, frame->type == FRAME_METRICS ? FRAME_ABOUT_METRICS : FRAME_ABOUT, &wrapper,
                 sizeof wrapper, frame, frame->size);
}

static void send_usage(struct uplink *uplink, const struct member *about,
                       const struct sample *sample)
{
    struct sample_frame frame;
    if (sample_pack(sample, FRAME_USAGE, &frame))
        queue(uplink, about, &frame.fixed.header);
    if (sample_pack(sample, FRAME_METRICS, &frame))
        queue(uplink, about, &frame.fixed.header);
}

/* Puts a peak that fell between samples just ahead of this one. `sent_kb` is the highest so far. */
static void send_missed_peak(struct uplink *uplink, const struct member *about,
                             const struct sample *sample, int64_t peak_kb, int64_t *sent_kb)
{
    *sent_kb = max_i64(*sent_kb, sample->values[USAGE_RSS_KB]);
    if (peak_kb <= *sent_kb)
        return;
    struct sample peak = {.time_ns = sample->time_ns - NS_PER_MS};
    sample_set(&peak, USAGE_RSS_KB, peak_kb);
    send_usage(uplink, about, &peak);
    *sent_kb = peak_kb;
}

/* `wait_status` is -1 if it is not known. */
static void send_exit(struct uplink *uplink, const struct member *about, int wait_status,
                      int64_t time_ns)
{
    struct frame_exit frame = {{sizeof frame, FRAME_EXIT, 0}, time_ns, EXIT_CAUSE_UNKNOWN, 0};
    if (wait_status == STATUS_RUNS_ON) {
        frame.exit_code = EXIT_UNWATCHED;
    } else if (wait_status >= 0 && WIFSIGNALED(wait_status)) {
        frame.exit_code = EXIT_CODE_UNKNOWN;
        frame.signal = WTERMSIG(wait_status);
    } else if (wait_status >= 0) {
        frame.exit_code = WEXITSTATUS(wait_status);
    } else if (!about) {
        frame.exit_code = EXIT_CODE_UNKNOWN; /* the root decides whether the job counts as dead */
    }
    queue(uplink, about, &frame.header);
}

/* One bin since the process's last. */
static void send_bin(struct uplink *uplink, struct member *process, int64_t now_ns)
{
    int64_t until_ms = now_ns / NS_PER_MS;
    int64_t span_ms = min_i64(until_ms - process->binned_ms, FRAME_MAX_BUSY_SPAN_MS);
    if (span_ms <= 0)
        return;
    int64_t busy_ns = max_i64(process->read_cpu_ns - process->binned_cpu_ns, 0);
    int64_t alive_ns = max_i64(span_ms * NS_PER_MS * process->stat.threads, busy_ns);
    struct {
        struct frame_busy fixed;
        struct bin bin;
    } frame = {{.header = {sizeof frame, FRAME_BUSY, 0},
                .start_ms = until_ms - span_ms,
                .bin_ms = (uint32_t)span_ms,
                .source = SOURCE_CPU,
                .thread = FRAME_NO_THREAD},
               {(uint64_t)busy_ns, (uint64_t)alive_ns}};
    queue(uplink, process, &frame.fixed.header);
    process->binned_ms = until_ms;
    process->binned_cpu_ns += busy_ns;
}

static void send_process(struct monitor *monitor, struct member *process, int64_t now_ns)
{
    if (process->exit_sent)
        return;
    /* A shell may become its last command. */
    if (!process->announced || (process->renamed && !process->is_messenger))
        announce(&monitor->uplink, process);
    process->announced = true;
    process->renamed &= process->is_messenger;
    struct sample sample = member_sample(process, now_ns);
    send_missed_peak(&monitor->uplink, process, &sample, process->memory.peak_kb,
                     &process->sent_peak_kb);
    send_usage(&monitor->uplink, process, &sample);
    send_bin(&monitor->uplink, process, now_ns);
    /* The root's end is the stream's last word. */
    process->exit_sent = process->end_ns != 0;
    if (process->exit_sent && process != monitor->tree.root)
        send_exit(&monitor->uplink, process, process->wait_status, process->end_ns);
}

/* What its library said last must be known by then. */
static void before_reap(void *monitor)
{
    listener_serve(&((struct monitor *)monitor)->listener);
}

static void on_process_end(void *context, struct member *process)
{
    struct monitor *monitor = context;
    if (process->announced)
        send_process(monitor, process, process->end_ns);
}

static void send_peaks(struct monitor *monitor, const struct sample *sample, bool last)
{
    struct sample *peaks = &monitor->peaks;
    for (int field = USAGE_VMEM_KB; field <= USAGE_SWAP_KB; field++)
        if (sample_has(sample, field))
            sample_set(peaks, field, max_i64(peaks->values[field], sample->values[field]));
    send_missed_peak(&monitor->uplink, NULL, sample, monitor->tree.peaks.certain_kb,
                     &peaks->values[USAGE_RSS_KB]);
    peaks->present |= peaks->values[USAGE_RSS_KB] ? BIT(USAGE_RSS_KB) : 0;
    const char *doubt = peaks_doubt(&monitor->tree.peaks);
    if (doubt && (last || sample->time_ns - monitor->origin_ns >= PEAKS_SETTLE_NS))
        uplink_notify(&monitor->uplink, "peak", "%s", doubt);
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
    send_peaks(monitor, &sample, last);
    cpuset_update(&monitor->tree.cpuset, monitor->tree.processes);
    for (struct member *process = monitor->tree.processes; process; process = process->hh.next)
        if (process->announced || deserves_listing(process))
            send_process(monitor, process, now_ns);
    send_usage(&monitor->uplink, NULL, &sample);
    cgroup_send(&monitor->cgroup, &monitor->uplink);
    batch_send(&monitor->batch, &monitor->uplink);
    prmon_add(&monitor->prmon, &sample, monitor->peaks.values[USAGE_RSS_KB], last);
    return sample;
}

/* For a daemon that has started afresh, or frames that were discarded. Totals need no repeating. */
static void restate(struct monitor *monitor)
{
    struct frame_peaks frame = {0};
    for (int field = USAGE_VMEM_KB; field <= USAGE_SWAP_KB; field++)
        frame.memory_kb[field] =
            sample_has(&monitor->peaks, field) ? monitor->peaks.values[field] : -1;
    uplink_queue(&monitor->uplink, FRAME_PEAKS, &frame, sizeof frame, NULL, 0);
    uplink_repeat_notices(&monitor->uplink);
    monitor->batch.is_sent = false;
    for (struct member *process = monitor->tree.processes; process; process = process->hh.next)
        if (process->announced && !process->exit_sent)
            announce(&monitor->uplink, process);
}

static void follow_daemon(struct monitor *monitor)
{
    saver_move(monitor->saver, monitor->supervisor.address.socket);
    monitor->summary.job.text[0] = '\0'; /* in another history that id is another job's */
}

static void deliver(struct monitor *monitor, int64_t now_ns)
{
    uplink_pump(&monitor->uplink, now_ns);
    if (monitor->uplink.fd < 0)
        uplink_notify(&monitor->uplink, "outage",
                      "the daemon was away for a time; a program that uses the library and ended "
                      "just then lacks its last regions and events");
    if (supervisor_check(&monitor->supervisor, &monitor->uplink, &monitor->tree, now_ns))
        follow_daemon(monitor);
    if (monitor->connections >= monitor->uplink.connections)
        return;
    monitor->connections = monitor->uplink.connections;
    restate(monitor);
}

static void raise_file_limit(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

/* The root's name is given apart, since under `run` it has yet to exec. */
static void write_hello(struct monitor *monitor, const char *job, const char *root_name)
{
    struct uplink *uplink = &monitor->uplink;
    const struct member *root = monitor->tree.root;
    char key[FRAME_MAX_TEXT_BYTES + 1];
    identity_job_key(key, sizeof key);
    struct frame_hello hello = {
        .magic = FRAME_MAGIC,
        .version = FRAME_VERSION,
        .start_ns = root->start_ns,
        .start_ticks = root->stat.start_ticks,
        .pid = (uint32_t)root->pid,
        .parent_pid = (uint32_t)root->stat.parent_pid,
        .rank = identity_rank(),
        .flags = HELLO_OBSERVER | HELLO_SENDS_CPU,
    };
    uplink->hello_size =
        sizeof hello + (size_t)sprintf(uplink->hello + sizeof hello, "%.*s%c%s%c%.*s",
                                       FRAME_MAX_TEXT_BYTES, job, '\0', key, '\0',
                                       FRAME_MAX_TEXT_BYTES, root_name);
    hello.header = (struct frame_header){(uint32_t)uplink->hello_size, FRAME_HELLO, 0};
    memcpy(hello.id, monitor->id, FRAME_ID_BYTES);
    memcpy(hello.family, monitor->id, FRAME_ID_BYTES);
    uplink->hello_size =
        identity_append(&hello, procfs_own_start_ticks(), uplink->hello + hello.header.size);
    memcpy(uplink->hello, &hello, sizeof hello);
}

static void introduce(struct monitor *monitor, const char *command)
{
    struct member *root = monitor->tree.root;
    const char *slash = command ? strrchr(command, '/') : NULL;
    const char *name = slash ? slash + 1 : command ? command : root->stat.name;
    const char *job = monitor->options->name ? monitor->options->name : identity_job_name(name);
    /* A daemon that could not be started now may be there later. */
    const char *socket = monitor->supervisor.address.socket;
    uplink_init(&monitor->uplink, socket);
    write_hello(monitor, job, name);
    root->announced = true;
    root->renamed = false;
    monitor->connections = 1;
    monitor->rank = command ? identity_rank() : -1;
    monitor->summary = (struct summary){.socket = socket, .own.root = root->pid};
    memcpy(monitor->summary.own.stream, monitor->id, FRAME_ID_BYTES);
}

/* The ranks of a launch share a job and a terminal, so the first speaks for all. */
static bool speaks(const struct monitor *monitor)
{
    return !monitor->options->quiet && monitor->rank <= 0;
}

int monitor_open(struct monitor *monitor, pid_t root, const char *command)
{
    raise_file_limit();
    struct tree *tree = &monitor->tree;
    int error = tree_open(tree, root, command != NULL);
    if (error)
        return error;
    int64_t now_ns = clock_now_ns();
    if (command)
        tree->root->start_ns = now_ns; /* /proc knows it only to a tick */
    tree->root->binned_ms = now_ns / NS_PER_MS;
    introduce(monitor, command);
    tree_usage_open(&monitor->usage, tree, &monitor->uplink, now_ns);
    prmon_open(&monitor->prmon, monitor->options->prmon, tree->root->start_ns,
               monitor->options->interval_ns);
    cgroup_find(&monitor->cgroup, root);
    listener_open(&monitor->listener, command ? monitor->id : NULL, &monitor->usage);
    tree->before_reap = before_reap;
    tree->on_end = on_process_end;
    tree->context = monitor;
    tree_scan(tree, now_ns);
    for (struct member *process = tree->processes; process; process = process->hh.next) {
        process->binned_ms = now_ns / NS_PER_MS;
        process->binned_cpu_ns = process->read_cpu_ns;
    }
    cpuset_open(&tree->cpuset, root);
    cpuset_update(&tree->cpuset, tree->processes);
    /* First, since bins can do without lockable memory. */
    sampler_start(monitor->sampler, tree, &monitor->uplink);
    cpu_open(&monitor->cpu, tree, &monitor->uplink);
    deliver(monitor, now_ns);
    char address[DASHBOARD_ADDRESS_BYTES];
    if (monitor->supervisor.has_daemon && speaks(monitor) &&
        summary_address(&monitor->summary, address) == 0)
        dashboard_announce(address);
    monitor->saver =
        saver_start(monitor->options->output, monitor->options->interval_ns / NS_PER_MS,
                    monitor->summary.socket, root, monitor->id);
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
    sampler_send(monitor->sampler);
    /* On the samples' own grid, so that the two share their wake-ups. */
    int64_t period_ns = cpu_period_ns(&monitor->cpu);
    monitor->advance_ns = now_ns + period_ns - (now_ns - monitor->origin_ns) % period_ns;
    deliver(monitor, now_ns);
    if (samples) {
        saver_nudge(monitor->saver, monitor->save_is_urgent);
        monitor->save_is_urgent = false;
    }
}

bool monitor_wait(struct monitor *monitor, int signals, int64_t until_ns)
{
    const struct tree *tree = &monitor->tree;
    int64_t now_ns = clock_now_ns();
    if (now_ns >= min_i64(monitor->advance_ns, monitor->sample_ns))
        step(monitor, now_ns);
    /* A child's end is a signal. That of another process shows on its pidfd, from Linux 5.3 on. */
    const struct member *watched = tree->adopts ? NULL : tree->root;
    int pidfd = watched ? watched->files[FILE_PIDFD] : -1;
    if (tree->root_end_ns || (watched && pidfd < 0 && member_has_ended(watched)))
        return false;
    until_ns = min_i64(until_ns, min_i64(monitor->advance_ns, monitor->sample_ns));
    struct pollfd fds[] = {
        {monitor->listener.ready, POLLIN, 0}, {signals, POLLIN, 0}, {pidfd, POLLIN, 0}};
    ppoll(fds, 3, &(struct timespec){.tv_nsec = max_i64(until_ns - clock_now_ns(), 0)}, NULL);
    if (fds[0].revents)
        listener_serve(&monitor->listener);
    return !fds[1].revents && !fds[2].revents;
}

void monitor_heed(struct monitor *monitor, enum sigterm sigterm)
{
    bool is_threatened = batch_warn(&monitor->batch, &monitor->uplink, sigterm, clock_now_ns());
    if (is_threatened || (sigterm != SIGTERM_NONE && monitor->saver)) {
        monitor->sample_ns = 0;
        monitor->save_is_urgent = true;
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
    else if (monitor->supervisor.has_daemon)
        complain("no report, since the daemon at %s does not answer", monitor->uplink.socket);
}

static void send_end(struct monitor *monitor)
{
    struct tree *tree = &monitor->tree;
    int64_t now_ns = clock_now_ns();
    /* The last frames may have to go to another daemon. */
    if (monitor->saver && monitor->uplink.backlog.first > 0)
        restate(monitor);
    cpu_catch_up(&monitor->cpu, now_ns);
    tree_scan(tree, now_ns);
    struct sample last = take_sample(monitor, now_ns, true);
    deliver(monitor, now_ns); /* to learn whether the daemon went with the command */
    int64_t left = last.values[USAGE_PROCESSES];
    listener_close(&monitor->listener, &last);
    cpu_finish(&monitor->cpu, now_ns);
    sampler_finish(monitor->sampler);
    if (tree->hidden_peak_kb && !monitor->peaks.values[USAGE_RSS_KB])
        uplink_notify(&monitor->uplink, "rss",
                      "the job ended before its first sample; its peak was %s at most",
                      format_kb((double)tree->hidden_peak_kb).text);
    /* The last bin has to lie within the job's life. */
    int64_t end_ns = (now_ns / NS_PER_MS + 1) * NS_PER_MS;
    if (!tree->root_end_ns)
        uplink_notify(&monitor->uplink, "watch", JOB_WATCH_STOPPED);
    else if (left)
        uplink_notify(&monitor->uplink, "orphans",
                      "%d still ran when the main process ended; their later work is not counted",
                      (int)left);
    send_exit(&monitor->uplink, NULL, tree->root_end_ns ? tree->root_status : STATUS_RUNS_ON,
              end_ns);
}

static bool replace_daemon(struct monitor *monitor)
{
    if (!supervisor_replace(&monitor->supervisor, &monitor->uplink))
        return false;
    follow_daemon(monitor);
    return true;
}

/* A batch system's SIGTERM ends the daemon along with the job, so it may go at any step here. */
void monitor_close(struct monitor *monitor)
{
    send_end(monitor);
    int root_status = monitor->tree.root_status;
    bool delivered = uplink_finish(&monitor->uplink, monitor->supervisor.note.is_on_demand);
    if (!delivered && replace_daemon(monitor))
        delivered = uplink_finish(&monitor->uplink, false);
    if (saver_save_last(monitor->saver, root_status > 0) == -ENOTCONN && delivered &&
        replace_daemon(monitor))
        saver_save_last(monitor->saver, root_status > 0);
    const char *doubt = delivered                    ? NULL
                        : monitor->uplink.refusal[0] ? monitor->uplink.refusal
                                                     : "the daemon did not confirm the job's end";
    monitor->output_failed = !saver_finish(monitor->saver, doubt) && monitor->options->output;
    monitor->summary.is_spare = monitor->supervisor.address.is_spare;
    /* After a failure the others end only once the launcher has seen this one do so. */
    monitor->summary.awaits_ranks = monitor->rank == 0 && root_status == 0;
    print_report(monitor, delivered);
}
