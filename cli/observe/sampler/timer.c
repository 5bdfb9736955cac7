#include "cli/observe/sampler/timer.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/shm.h>
#include <unistd.h>

#include "cli/files/beside.h"
#include "common/clock.h"
#include "proto/sender/batch.h"

#define LIBRARY "libmillimon_sampler.so"

/* The ring counts towards each program's rss, so it is no larger than the CPUs can fill. */
enum { SLOTS_PER_CPU = 96, LEAST_SLOTS = 384, MOST_SLOTS = 8192 };

/* A signal that comes later than this was blocked, and the time went to other code. */
#define MOST_LATE_NS (100 * NS_PER_MS)

static bool append_variable(const char *name, const char *value)
{
    const char *old = getenv(name);
    char *joined;
    if (asprintf(&joined, "%s%s%s", old ? old : "", old && *old ? ":" : "", value) < 0)
        return false;
    bool is_set = setenv(name, joined, 1) == 0;
    free(joined);
    return is_set;
}

const char *timer_open(struct timer *timer, int64_t period_ns)
{
    /* Where it is installed, or beside the program as in a build folder. */
    char library[PATH_MAX], address[48];
    if (!beside_find(LIBRARY, library) && !beside_find(PRELOAD_FOLDER "/" LIBRARY, library))
        return LIBRARY " is not installed with this program";
    if (strpbrk(library, " :"))
        return "LD_PRELOAD cannot hold the path of " LIBRARY ", which has a space or colon";
    int64_t wanted = SLOTS_PER_CPU * sysconf(_SC_NPROCESSORS_ONLN);
    uint32_t slots = (uint32_t)clamp_i64(wanted, LEAST_SLOTS, MOST_SLOTS);
    int id = shmget(IPC_PRIVATE, sizeof(struct mailbox) + slots * sizeof(struct slot), 0600);
    if (id < 0)
        return strerror(errno);
    struct mailbox *mailbox = shmat(id, NULL, 0);
    int error = (intptr_t)mailbox == -1 ? errno : 0;
    /* Linux lets others attach to a removed segment for as long as anyone has it. */
    shmctl(id, IPC_RMID, NULL);
    if (error)
        return strerror(error);
    mailbox->cookie = (uint64_t)clock_read_ns(CLOCK_REALTIME);
    mailbox->version = MAILBOX_VERSION;
    mailbox->slot_count = slots;
    mailbox->period_ns = period_ns;
    timer->mailbox = mailbox;
    timer->slot_count = slots;
    timer->most_weight = 1 + (uint32_t)(MOST_LATE_NS / period_ns);
    snprintf(address, sizeof address, "%d:%" PRIu64, id, mailbox->cookie);
    /* AddressSanitizer would refuse to start behind a preloaded library. */
    bool is_set = setenv(MAILBOX_VARIABLE, address, 1) == 0 &&
                  setenv(MAILBOX_JOB_VARIABLE, batch_job(), 1) == 0 &&
                  append_variable("ASAN_OPTIONS", "verify_asan_link_order=0") &&
                  append_variable("LD_PRELOAD", library);
    return is_set ? NULL : strerror(errno);
}

static void take_capture(struct timer *timer, struct collector *collector, struct letter *letter)
{
    struct capture *capture = &letter->capture;
    if (capture->caller_count > CAPTURE_MAX_CALLERS || !letter->weight)
        return;
    if (capture->stack_bytes != timer->stack_bytes)
        capture->stack_bytes = 0;
    struct trace trace;
    unwinder_walk(&collector->unwinder, letter->process, capture, timer->stack, &trace);
    collector_add(collector, &trace, letter->weight > timer->most_weight ? 1 : letter->weight);
    if (trace.left_code)
        timer->mailbox->doubts[letter->process % MAILBOX_DOUBTS] = true;
}

static void take_letter(struct timer *timer, struct collector *collector, struct letter *letter)
{
    size_t size = letter->size <= LETTER_BYTES ? letter->size : 0;
    if (letter->kind == LETTER_STACK && timer->stack_bytes + size <= sizeof timer->stack) {
        memcpy(timer->stack + timer->stack_bytes, letter->bytes, size);
        timer->stack_bytes += size;
        return;
    }
    if (letter->kind == LETTER_CAPTURE)
        take_capture(timer, collector, letter);
    if (letter->kind == LETTER_MAPS)
        unwinder_read_maps(&collector->unwinder, letter->process,
                           fmemopen(letter->bytes, size, "r"), letter->thread, letter->time_ns);
    timer->stack_bytes = 0;
}

void timer_read(struct timer *timer, struct collector *collector, bool last)
{
    struct mailbox *mailbox = timer->mailbox;
    uint64_t head = mailbox->head;
    if (head - timer->tail > timer->slot_count)
        head = timer->tail + timer->slot_count;
    for (; timer->tail != head; mailbox->tail = ++timer->tail) {
        struct slot *slot = &mailbox->slots[timer->tail % timer->slot_count];
        bool is_whole = atomic_load_explicit(&slot->stamp, memory_order_acquire) == timer->tail + 1;
        if (is_whole) {
            struct letter letter = slot->letter;
            take_letter(timer, collector, &letter);
        } else if (last || timer->tail < timer->overdue) {
            collector->lost_weight += !timer->skips; /* its writer was killed or stopped halfway */
            timer->stack_bytes = 0;
        } else {
            break;
        }
        timer->skips = !is_whole;
    }
    timer->overdue = head;
    collector->lost_weight += atomic_exchange(&mailbox->lost, 0);
}
