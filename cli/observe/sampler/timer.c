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
enum { SLOTS_PER_CPU = 64, LEAST_SLOTS = 256, MOST_SLOTS = 8192 };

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
    *timer = (struct timer){.mailbox = mailbox, .slot_count = slots};
    snprintf(address, sizeof address, "%d:%" PRIu64, id, mailbox->cookie);
    /* AddressSanitizer would refuse to start behind a preloaded library. */
    bool is_set = setenv(MAILBOX_VARIABLE, address, 1) == 0 &&
                  setenv(MAILBOX_JOB_VARIABLE, batch_job(), 1) == 0 &&
                  append_variable("ASAN_OPTIONS", "verify_asan_link_order=0") &&
                  append_variable("LD_PRELOAD", library);
    return is_set ? NULL : strerror(errno);
}

static void take_letter(struct collector *collector, struct letter *letter)
{
    if (letter->kind == LETTER_CAPTURE && letter->capture.caller_count <= CAPTURE_MAX_CALLERS &&
        letter->capture.stack_bytes <= CAPTURE_STACK_BYTES && letter->capture.weight)
        collector_add(collector, letter->process, &letter->capture);
    if (letter->kind == LETTER_MAPS && letter->text_bytes <= sizeof letter->text)
        collector_read_maps(collector, letter->process,
                            fmemopen(letter->text, letter->text_bytes, "r"), NULL);
}

void timer_read(struct timer *timer, struct collector *collector, bool last)
{
    struct mailbox *mailbox = timer->mailbox;
    uint64_t head = mailbox->head;
    if (head - timer->tail > timer->slot_count)
        head = timer->tail + timer->slot_count;
    for (; timer->tail != head; mailbox->tail = ++timer->tail) {
        struct slot *slot = &mailbox->slots[timer->tail % timer->slot_count];
        if (atomic_load_explicit(&slot->stamp, memory_order_acquire) == timer->tail + 1) {
            struct letter letter = slot->letter;
            take_letter(collector, &letter);
        } else if (last || timer->tail < timer->overdue) {
            collector->lost_weight++; /* its writer was killed or stopped halfway */
        } else {
            break;
        }
    }
    timer->overdue = head;
    collector->lost_weight += atomic_exchange(&mailbox->lost, 0);
}
