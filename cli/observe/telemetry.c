#include "cli/observe/telemetry.h"

#include <string.h>
#include <sys/wait.h>

#include "proto/sender/identity.h"

static char *put_text(char *next, const char *text)
{
    return mempcpy(next, text, strnlen(text, FRAME_MAX_TEXT_BYTES));
}

void telemetry_hello(struct uplink *uplink, const uint8_t id[FRAME_ID_BYTES], const char *job,
                     const struct member *root, const char *root_name)
{
    char *next = put_text(uplink->hello + sizeof(struct frame_hello), job);
    *next++ = '\0';
    identity_job_key(next, FRAME_MAX_TEXT_BYTES + 1);
    next = put_text(next + strlen(next) + 1, root_name);
    uplink->hello_size = (size_t)(next - uplink->hello);
    struct frame_hello hello = {
        .header = {(uint32_t)uplink->hello_size, FRAME_HELLO, 0},
        .magic = FRAME_MAGIC,
        .version = FRAME_VERSION,
        .start_ns = root->start_ns,
        .start_ticks = root->stat.start_ticks,
        .pid = (uint32_t)root->pid,
        .parent_pid = (uint32_t)root->stat.parent_pid,
        .rank = identity_rank(),
        .flags = HELLO_OBSERVER | HELLO_SENDS_CPU,
    };
    memcpy(hello.id, id, FRAME_ID_BYTES);
    memcpy(hello.family, id, FRAME_ID_BYTES);
    memcpy(uplink->hello, &hello, sizeof hello);
}

void telemetry_process(struct uplink *uplink, const struct member *process)
{
    struct frame_process frame = {
        .start_ns = process->start_ns,
        .start_ticks = process->stat.start_ticks,
        .parent_start_ticks = process->first_parent_ticks,
        .pid = (uint32_t)process->pid,
        .parent_pid = (uint32_t)process->first_parent_pid,
    };
    uplink_queue(uplink, FRAME_PROCESS, &frame, sizeof frame, process->stat.name,
                 strlen(process->stat.name));
}

/* `frame` is whole, with its header filled in. */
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

void telemetry_usage(struct uplink *uplink, const struct member *about, const struct sample *sample)
{
    struct sample_frame frame;
    if (sample_pack(sample, FRAME_USAGE, &frame))
        queue(uplink, about, &frame.fixed.header);
    if (sample_pack(sample, FRAME_METRICS, &frame))
        queue(uplink, about, &frame.fixed.header);
}

void telemetry_exit(struct uplink *uplink, const struct member *about, int wait_status,
                    int64_t time_ns)
{
    struct frame_exit frame = {{sizeof frame, FRAME_EXIT, 0}, time_ns, EXIT_CAUSE_UNKNOWN, 0};
    if (wait_status >= 0 && WIFSIGNALED(wait_status)) {
        frame.exit_code = EXIT_CODE_UNKNOWN;
        frame.signal = WTERMSIG(wait_status);
    } else if (wait_status >= 0) {
        frame.exit_code = WEXITSTATUS(wait_status);
    }
    queue(uplink, about, &frame.header);
}

void telemetry_leave(struct uplink *uplink, int64_t time_ns)
{
    struct frame_exit frame = {{sizeof frame, FRAME_EXIT, 0}, time_ns, EXIT_UNWATCHED, 0};
    queue(uplink, NULL, &frame.header);
}

static struct frame_busy busy_frame(int64_t start_ms, uint32_t bin_ms)
{
    return (struct frame_busy){
        .header = {sizeof(struct frame_busy) + sizeof(struct bin), FRAME_BUSY, 0},
        .start_ms = start_ms,
        .bin_ms = bin_ms,
        .source = SOURCE_CPU,
        .thread = FRAME_NO_THREAD,
    };
}

static void take_tree_bins(void *uplink, int64_t start_ms, uint32_t bin_ms, const struct bin *bins,
                           size_t count)
{
    struct frame_busy frame = busy_frame(start_ms, bin_ms);
    uplink_queue(uplink, FRAME_BUSY, &frame, sizeof frame, bins, count * sizeof *bins);
}

struct bin_sink telemetry_tree_bins(struct uplink *uplink)
{
    return (struct bin_sink){take_tree_bins, uplink};
}

void telemetry_process_usage(struct uplink *uplink, struct member *process, int64_t now_ns)
{
    struct sample sample = member_sample(process, now_ns);
    telemetry_usage(uplink, process, &sample);

    int64_t until_ms = now_ns / NS_PER_MS;
    int64_t span_ms = min_i64(until_ms - process->binned_ms, FRAME_MAX_BUSY_SPAN_MS);
    if (span_ms <= 0)
        return;
    int64_t busy_ns = max_i64(process->read_cpu_ns - process->binned_cpu_ns, 0);
    int64_t alive_ns = max_i64(span_ms * NS_PER_MS * process->stat.threads, busy_ns);
    struct {
        struct frame_busy fixed;
        struct bin bin;
    } frame = {busy_frame(until_ms - span_ms, (uint32_t)span_ms),
               {(uint64_t)busy_ns, (uint64_t)alive_ns}};
    queue(uplink, process, &frame.fixed.header);
    process->binned_ms = until_ms;
    process->binned_cpu_ns += busy_ns;
}
