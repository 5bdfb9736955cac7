#include "cli/observe/cpu/switches.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* 400 ms of records at the highest rate allowed. A user may lock 516 kB for each CPU, and more
     * within RLIMIT_MEMLOCK, so many jobs fit. */
    RING_BYTES = 128 * 1024,
    LONGEST_RECORD_BYTES = 128,
};

int switches_open(struct switches *switches)
{
    *switches = (struct switches){0};
    const char *method = getenv("MILLIMON_CPU_METHOD");
    if (method && strcmp(method, "polling") == 0)
        return SWITCHES_DECLINED;
    return rings_open(&switches->rings, RING_BYTES, rings_fd_share());
}

void switches_close(struct switches *switches)
{
    rings_close(&switches->rings);
    free(switches->changes);
    *switches = (struct switches){0};
}

int switches_attach(struct switches *switches, pid_t tid)
{
    struct perf_event_attr event = {
        .config = PERF_COUNT_SW_DUMMY,
        .context_switch = 1,
        .task = 1,
        .comm = 1, /* an exec shows that the thread is running, if nothing else has */
    };
    return rings_attach(&switches->rings, event, tid);
}

static bool append(struct switches *switches, struct change change)
{
    if (switches->count == switches->capacity) {
        size_t capacity = 2 * switches->capacity + 256;
        struct change *changes = realloc(switches->changes, capacity * sizeof *changes);
        if (!changes)
            return false;
        switches->changes = changes;
        switches->capacity = capacity;
    }
    change.order = (uint32_t)switches->count;
    switches->changes[switches->count++] = change;
    return true;
}

static bool take_record(struct switches *switches, const struct perf_event_header *header,
                        struct change change)
{
    switch (header->type) {
    case PERF_RECORD_LOST:
        return false;
    case PERF_RECORD_SWITCH:
        change.kind = header->misc & PERF_RECORD_MISC_SWITCH_OUT ? CHANGE_OFF : CHANGE_ON;
        switches->switch_count += change.kind == CHANGE_OFF;
        break;
    case PERF_RECORD_FORK:
        change.kind = CHANGE_BIRTH;
        break;
    case PERF_RECORD_EXIT:
        change.kind = CHANGE_DEATH;
        break;
    case PERF_RECORD_COMM:
        change.kind = CHANGE_ON;
        break;
    default:
        return true;
    }
    return append(switches, change);
}

static bool read_ring(struct switches *switches, uint32_t cpu, int64_t until_ns)
{
    struct ring *ring = &switches->rings.of_cpu[cpu];
    /* A full ring has no room for the record that says so. */
    bool whole = ring_begin(ring) && ring->head - ring->tail <= RING_BYTES - LONGEST_RECORD_BYTES;
    while (whole && ring->origin.time_ns < until_ns) {
        struct change change = {.time_ns = ring->origin.time_ns,
                                .pid = ring->origin.pid,
                                .tid = ring->origin.tid,
                                .cpu = cpu};
        whole = take_record(switches, &ring->header, change) && ring_advance(ring);
    }
    return whole;
}

bool switches_read(struct switches *switches, int64_t until_ns)
{
    switches->count = switches->switch_count = 0;
    for (uint32_t cpu = 0; cpu < switches->rings.cpu_count; cpu++)
        if (!read_ring(switches, cpu, until_ns))
            return false;
    return true;
}
