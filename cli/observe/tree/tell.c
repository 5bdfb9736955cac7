#include "cli/observe/tree/tell.h"

#include <fcntl.h>
#include <sys/wait.h>

#include "common/bytes.h"

static struct frame_about about_of(const struct member *process)
{
    return (struct frame_about){.start_ticks = process->stat.start_ticks,
                                .pid = (uint32_t)process->pid};
}

/* `frame` is whole, with its header filled in. */
static void queue(struct uplink *uplink, const struct frame_about *about,
                  const struct frame_header *frame)
{
    if (about)
        uplink_queue(uplink, frame->type == FRAME_METRICS ? FRAME_ABOUT_METRICS : FRAME_ABOUT,
                     about, sizeof *about, frame, frame->size);
    else
        uplink_queue(uplink, frame->type, frame, frame->size, NULL, 0);
}

void tell_usage(struct uplink *uplink, const struct frame_about *about, const struct sample *sample)
{
    struct sample_frame frame;
    if (sample_pack(sample, FRAME_USAGE, &frame))
        queue(uplink, about, &frame.fixed.header);
    if (sample_pack(sample, FRAME_METRICS, &frame))
        queue(uplink, about, &frame.fixed.header);
}

void tell_missed_peak(struct uplink *uplink, const struct frame_about *about,
                      const struct sample *sample, int64_t peak_kb, int64_t *sent_kb)
{
    *sent_kb = max_i64(*sent_kb, sample->values[USAGE_RSS_KB]);
    if (peak_kb <= *sent_kb)
        return;
    struct sample peak = {.time_ns = sample->time_ns - NS_PER_MS};
    sample_set(&peak, USAGE_RSS_KB, peak_kb);
    tell_usage(uplink, about, &peak);
    *sent_kb = peak_kb;
}

void tell_exit(struct uplink *uplink, const struct frame_about *about, int wait_status,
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
static void tell_bin(struct uplink *uplink, struct member *process, int64_t now_ns)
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
    struct frame_about about = about_of(process);
    queue(uplink, &about, &frame.fixed.header);
    process->binned_ms = until_ms;
    process->binned_cpu_ns += busy_ns;
}

void tell_command(const struct teller *teller, struct frame_command frame, const char *words,
                  size_t size)
{
    char cut[FRAME_MAX_COMMAND_BYTES];
    if (size > sizeof cut) {
        memcpy(mempcpy(cut, words, sizeof cut - sizeof "..."), "...", sizeof "...");
        words = cut;
        size = sizeof cut;
    }
    uplink_queue(teller->uplink, FRAME_COMMAND, &frame, sizeof frame, words,
                 teller->hides_commands ? 0 : size);
}

static uint64_t pipe_at(const struct member *process, const char *path)
{
    char target[32] = "";
    bool is_pipe = readlinkat(process->files[FILE_FOLDER], path, target, sizeof target - 1) > 0 &&
                   strncmp(target, "pipe:[", strlen("pipe:[")) == 0;
    return is_pipe ? strtoull(target + strlen("pipe:["), NULL, 10) : 0;
}

static struct frame_command command_of(const struct member *process)
{
    return (struct frame_command){about_of(process), pipe_at(process, "fd/0"),
                                  pipe_at(process, "fd/1")};
}

void tell_of_root(const struct teller *teller, char *const *words)
{
    struct bytes text = {0};
    for (; *words && text.size <= FRAME_MAX_COMMAND_BYTES; words++)
        bytes_append(&text, *words, strlen(*words) + 1);
    tell_command(teller, command_of(teller->tree->root), (const char *)text.data, text.size);
    bytes_free(&text);
}

void tell_of_process(const struct teller *teller, const struct member *process)
{
    struct uplink *uplink = teller->uplink;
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
    char words[FRAME_MAX_COMMAND_BYTES + 2];
    ssize_t size = procfs_read(process->files[FILE_FOLDER], "cmdline", words, sizeof words);
    if (size > 0 &&
        !(teller->tree->adopts && process == teller->tree->root && process->stat.is_copy))
        tell_command(teller, command_of(process), words, (size_t)size);
}

static void tell_of_threads(struct uplink *uplink, const struct member *process)
{
    for (struct thread_reading *thread = process->threads; thread; thread = thread->hh.next) {
        struct frame_task frame = {about_of(process), thread->cpu_ns,
                                   thread->cpu_ns < 0 ? UNMEASURED
                                                      : thread->totals.values[USAGE_CPU_WAIT_NS],
                                   (uint32_t)thread->tid, (uint32_t)thread->state};
        if (thread->is_new && thread->name[0] && thread->tid != process->helper_tid)
            uplink_queue(uplink, FRAME_TASK, &frame, sizeof frame, thread->name,
                         strlen(thread->name));
        thread->is_new = false;
    }
}

void tell_news(const struct teller *teller, struct member *process, int64_t now_ns)
{
    struct frame_about about = about_of(process);
    if (process->exit_sent)
        return;
    /* A shell may become its last command. */
    if (!process->announced || (process->renamed && !process->is_messenger))
        tell_of_process(teller, process);
    process->announced = true;
    process->renamed &= process->is_messenger;
    struct sample sample = member_sample(process, now_ns);
    tell_missed_peak(teller->uplink, &about, &sample, process->memory.peak_kb,
                     &process->sent_peak_kb);
    tell_usage(teller->uplink, &about, &sample);
    tell_bin(teller->uplink, process, now_ns);
    tell_of_threads(teller->uplink, process);
    /* The root's end is the stream's last word. */
    process->exit_sent = process->end_ns != 0;
    if (process->exit_sent && process != teller->tree->root)
        tell_exit(teller->uplink, &about, process->wait_status, process->end_ns);
}
