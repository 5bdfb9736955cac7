/* Posts samples to `run`, and ahead of them the executable mappings that they lie in, since the
 * process may be gone by the time that they are read. System calls are made directly: libc's
 * wrappers are points of cancellation, and the program may have replaced them. */
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "client-lib/preload/preload.h"
#include "common/numbers.h"

enum {
    MAX_RANGES = 2048,
    /* In samples. Reading the mappings is dear, and an unknown caller may be no address at all. */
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
    char input[4096], line[LETTER_BYTES], text[LETTER_BYTES];
    size_t line_bytes, text_bytes;
} known;

/* Signed, since the tail may have passed a head that was read a while ago. */
static int64_t free_slots(const struct post *post, uint64_t head)
{
    return post->slot_count - (int64_t)(head - atomic_load(&post->mailbox->tail));
}

/* Draws `count` tickets from `first` on, unless the ring lacks room. Begin and commit each. */
static bool reserve(const struct post *post, int64_t count, uint64_t *first)
{
    *first = atomic_load(&post->mailbox->head);
    do {
        if (free_slots(post, *first) < count)
            return false;
    } while (!atomic_compare_exchange_weak(&post->mailbox->head, first, *first + (uint64_t)count));
    return true;
}

static struct letter *begin(const struct post *post, uint64_t ticket, enum letter_kind kind,
                            size_t size)
{
    struct letter *letter = &post->mailbox->slots[ticket % post->slot_count].letter;
    letter->process = post->process;
    letter->kind = kind;
    letter->size = (uint16_t)size;
    return letter;
}

static void commit(const struct post *post, uint64_t ticket)
{
    atomic_store_explicit(&post->mailbox->slots[ticket % post->slot_count].stamp, ticket + 1,
                          memory_order_release);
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
    if (reserve(post, 1, &ticket)) {
        struct letter *letter = begin(post, ticket, LETTER_MAPS, known.text_bytes);
        struct timespec now;
        syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
        letter->time_ns = now.tv_sec * NS_PER_S + now.tv_nsec;
        letter->thread = (int32_t)syscall(SYS_gettid);
        memcpy(letter->bytes, known.text, known.text_bytes);
        commit(post, ticket);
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
    /* The process's own file is empty once its main thread has left. */
    long fd = syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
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
    if (free_slots(post, atomic_load(&post->mailbox->head)) <= 0 || atomic_flag_test_and_set(&busy))
        return;
    bool is_new = !is_known(ip);
    bool changed = atomic_exchange(&stale, false) || (is_new && !known.failed);
    known.doubted |= atomic_exchange(&post->mailbox->doubts[post->process % MAILBOX_DOUBTS], false);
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

void post_sample(const struct post *post, const ucontext_t *context, struct stack_bounds bounds,
                 uint32_t weight)
{
    announce(post, walk_ip(context));
    /* In the ring's last quarter copies get one slot, since callers matter less than samples. */
    int64_t room = free_slots(post, atomic_load(&post->mailbox->head)) - post->slot_count / 4;
    int64_t size =
        min_i64((int64_t)walk_stack_bytes(context, bounds), max_i64(room, 1) * LETTER_BYTES);
    uint64_t ticket;
    if (!reserve(post, (size + LETTER_BYTES - 1) / LETTER_BYTES + 1, &ticket)) {
        atomic_fetch_add(&post->mailbox->lost, weight);
        return;
    }
    for (int64_t offset = 0; offset < size; offset += LETTER_BYTES) {
        size_t piece = (size_t)min_i64(size - offset, LETTER_BYTES);
        walk_copy_stack(begin(post, ticket, LETTER_STACK, piece)->bytes, context, (size_t)offset,
                        piece);
        commit(post, ticket++);
    }
    struct letter *letter = begin(post, ticket, LETTER_CAPTURE, 0);
    walk_capture(&letter->capture, context, bounds);
    letter->capture.stack_bytes = (uint32_t)size;
    letter->weight = weight;
    commit(post, ticket);
}

void post_forget_maps(bool forked)
{
    atomic_store(&stale, true);
    if (forked)
        atomic_flag_clear(&busy);
}
