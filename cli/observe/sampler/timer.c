#include "cli/observe/sampler/timer.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/shm.h>
#include <unistd.h>

#include "cli/files/beside.h"
#include "common/clock.h"

/* The ring counts towards each program's rss, so it is no larger than the CPUs can fill. */
enum { SLOTS_PER_CPU = 64, LEAST_SLOTS = 256, MOST_SLOTS = 8192 };

/* Where it is installed, or beside the program as in a build folder. */
static int find_library(char path[PATH_MAX])
{
    if (!beside_find(TIMER_LIBRARY, path) && !beside_find(PRELOAD_FOLDER "/" TIMER_LIBRARY, path))
        return -ENOENT;
    return strpbrk(path, " :") ? -EINVAL : 0;
}

static int append_variable(const char *name, const char *value)
{
    const char *old = getenv(name);
    char *joined;
    if (asprintf(&joined, "%s%s%s", old ? old : "", old && *old ? ":" : "", value) < 0)
        return -ENOMEM;
    int error = setenv(name, joined, 1) < 0 ? -errno : 0;
    free(joined);
    return error;
}

static int set_environment(const char *library, int id, uint64_t cookie)
{
    char address[48];
    snprintf(address, sizeof address, "%d:%" PRIu64, id, cookie);
    if (setenv(MAILBOX_VARIABLE, address, 1) < 0)
        return -errno;
    /* AddressSanitizer would refuse to start behind a preloaded library. */
    int error = append_variable("ASAN_OPTIONS", "verify_asan_link_order=0");
    return error ? error : append_variable("LD_PRELOAD", library);
}

int timer_open(struct timer *timer, int64_t period_ns)
{
    char library[PATH_MAX];
    int error = find_library(library);
    if (error)
        return error;
    int64_t wanted = SLOTS_PER_CPU * sysconf(_SC_NPROCESSORS_ONLN);
    uint32_t slots = (uint32_t)min_i64(max_i64(wanted, LEAST_SLOTS), MOST_SLOTS);
    int id = shmget(IPC_PRIVATE, sizeof(struct mailbox) + slots * sizeof(struct slot), 0600);
    if (id < 0)
        return -errno;
    struct mailbox *mailbox = shmat(id, NULL, 0);
    error = (intptr_t)mailbox == -1 ? -errno : 0;
    /* Linux lets others attach to a removed segment for as long as anyone has it. */
    shmctl(id, IPC_RMID, NULL);
    if (error)
        return error;
    mailbox->cookie = (uint64_t)clock_read_ns(CLOCK_REALTIME);
    mailbox->version = MAILBOX_VERSION;
    mailbox->slot_count = slots;
    mailbox->period_ns = period_ns;
    *timer = (struct timer){.mailbox = mailbox, .slot_count = slots};
    return set_environment(library, id, mailbox->cookie);
}

void timer_close(struct timer *timer)
{
    if (timer->mailbox)
        shmdt(timer->mailbox);
    timer->mailbox = NULL;
}

bool timer_was_loaded(const struct timer *timer)
{
    return timer->mailbox->processes != 0;
}

static void take_letter(struct collector *collector, struct letter *letter)
{
    if (letter->kind == LETTER_CAPTURE && letter->capture.caller_count <= CAPTURE_MAX_CALLERS &&
        letter->capture.stack_bytes <= CAPTURE_STACK_BYTES && letter->capture.weight)
        collector_add(collector, letter->process, &letter->capture);
    if (letter->kind != LETTER_MAPS || letter->text_bytes > sizeof letter->text)
        return;
    char *line = letter->text, *end = line + letter->text_bytes;
    for (char *stop; (stop = memchr(line, '\n', (size_t)(end - line))); line = stop + 1) {
        *stop = '\0';
        struct mapping mapping;
        const char *path = spaces_parse_mapping(line, &mapping);
        if (path)
            collector_map(collector, letter->process, mapping, path);
    }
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
