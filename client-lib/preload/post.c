/* Posts samples to `run`, and ahead of them the executable mappings that they lie in, since the
 * process may be gone by the time that they are read. System calls are made directly: libc's
 * wrappers are points of cancellation, and the program may have replaced them. */
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "client-lib/preload/preload.h"

enum {
    MAX_RANGES = 2048,
    /* In samples. Reading the mappings is dear, and most unknown callers are no addresses at all.
     */
    LONGEST_WAIT = 1024,
};

/* Whoever sets it owns `known` until clearing it. Nobody waits for it. */
static atomic_flag busy = ATOMIC_FLAG_INIT;
static atomic_bool stale = true; /* the maps must be posted again; it orders nothing */

/* Static, because a thread's stack may have little room to spare. */
static struct {
    struct {
        uint64_t start, end;
    } ranges[MAX_RANGES];
    size_t range_count;
    unsigned age, patience; /* samples since the last reading; until a doubt earns another */
    bool doubted, failed;
    char input[4096], line[sizeof(struct capture)], text[sizeof(struct capture)];
    size_t line_bytes, text_bytes;
} known;

/* Signed, since the tail may have passed a head that was read a while ago. */
static bool is_full_at(const struct post *post, uint64_t head)
{
    return (int64_t)(head - atomic_load(&post->mailbox->tail)) >= (int64_t)post->slot_count;
}

/* The next slot, or NULL if the ring is full. Fill in its letter, then commit it. */
static struct slot *reserve(const struct post *post, enum letter_kind kind, uint64_t *ticket)
{
    struct mailbox *mailbox = post->mailbox;
    uint64_t head = atomic_load(&mailbox->head);
    do {
        if (is_full_at(post, head))
            return NULL;
    } while (!atomic_compare_exchange_weak(&mailbox->head, &head, head + 1));
    struct slot *slot = &mailbox->slots[head % post->slot_count];
    slot->letter.process = post->process;
    slot->letter.kind = kind;
    *ticket = head;
    return slot;
}

static void commit(struct slot *slot, uint64_t ticket)
{
    atomic_store_explicit(&slot->stamp, ticket + 1, memory_order_release);
}

static bool is_known(uint64_t address)
{
    size_t low = 0, high = known.range_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (address < known.ranges[middle].start)
            high = middle;
        else if (address >= known.ranges[middle].end)
            low = middle + 1;
        else
            return true;
    }
    return false;
}

static void post_text(const struct post *post)
{
    uint64_t ticket;
    struct slot *slot = reserve(post, LETTER_MAPS, &ticket);
    if (slot) {
        memcpy(slot->letter.text, known.text, known.text_bytes);
        slot->letter.text_bytes = (uint16_t)known.text_bytes;
        commit(slot, ticket);
    } else {
        atomic_store(&stale, true);
    }
    known.text_bytes = 0;
}

/* Also steps over the separator. */
static uint64_t take_hex(const char **at)
{
    uint64_t value = 0;
    for (char c; ((c = *(*at)++) >= '0' && c <= '9') || (c >= 'a' && c <= 'f');)
        value = value * 16 + (uint64_t)(c <= '9' ? c - '0' : c - 'a' + 10);
    return value;
}

static void take_line(const struct post *post)
{
    const char *at = known.line;
    uint64_t start = take_hex(&at), end = take_hex(&at);
    if (at[2] != 'x')
        return;
    if (known.range_count < MAX_RANGES) {
        known.ranges[known.range_count].start = start;
        known.ranges[known.range_count++].end = end;
    }
    if (known.text_bytes + known.line_bytes > sizeof known.text)
        post_text(post);
    memcpy(known.text + known.text_bytes, known.line, known.line_bytes);
    known.text_bytes += known.line_bytes;
}

static void read_maps(const struct post *post)
{
    long fd = syscall(SYS_openat, AT_FDCWD, "/proc/self/maps", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    known.range_count = known.line_bytes = known.text_bytes = 0;
    for (long got; (got = syscall(SYS_read, fd, known.input, sizeof known.input)) > 0;) {
        for (long i = 0; i < got; i++) {
            bool ends = known.input[i] == '\n';
            if (ends || known.line_bytes < sizeof known.line - 1)
                known.line[known.line_bytes++] = known.input[i];
            if (ends) {
                take_line(post);
                known.line_bytes = 0;
            }
        }
    }
    syscall(SYS_close, fd);
    post_text(post);
}

/* Posts this process's mappings if `run` may not know the one that holds `ip`. */
static void announce(const struct post *post, uint64_t ip)
{
    /* A program that outlives `run` finds the ring full for good, and must not keep trying. */
    if (is_full_at(post, atomic_load(&post->mailbox->head)) || atomic_flag_test_and_set(&busy))
        return;
    bool is_new = !is_known(ip);
    bool changed = atomic_exchange(&stale, false) || (is_new && !known.failed);
    known.age++;
    if (changed || known.age >= (known.doubted || is_new ? known.patience : LONGEST_WAIT)) {
        read_maps(post);
        known.patience = changed ? 1 : known.patience * (known.patience < LONGEST_WAIT ? 2 : 1);
        known.age = 0;
        known.doubted = false;
        known.failed = !is_known(ip);
    }
    atomic_flag_clear(&busy);
}

/* Brings the next announcement forward if a caller lies in no known mapping. */
static void check_callers(const struct capture *capture)
{
    if (atomic_flag_test_and_set(&busy))
        return;
    for (size_t i = 0; i < capture->caller_count && i < CAPTURE_MAX_CALLERS; i++)
        known.doubted |= !is_known(capture->callers[i]);
    atomic_flag_clear(&busy);
}

void post_sample(const struct post *post, const ucontext_t *context, struct stack_bounds bounds,
                 uint32_t weight)
{
    announce(post, walk_ip(context));
    uint64_t ticket;
    struct slot *slot = reserve(post, LETTER_CAPTURE, &ticket);
    if (!slot) {
        atomic_fetch_add(&post->mailbox->lost, weight);
        return;
    }
    walk_capture(&slot->letter.capture, context, bounds);
    slot->letter.capture.weight = weight;
    check_callers(&slot->letter.capture);
    commit(slot, ticket);
}

void post_forget_maps(bool forked)
{
    atomic_store(&stale, true);
    if (forked)
        atomic_flag_clear(&busy);
}
