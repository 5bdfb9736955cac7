/* Ahead of a capture go the executable mappings that it lies in, since the process may be gone by
 * the time that it is read. System calls are made directly: libc's
 * wrappers are points of cancellation, and the program may have replaced them. */
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "client-lib/preload/post.h"
#include "common/numbers.h"

enum {
    MAX_RANGES = 2048,
    /* In samples. Reading the mappings is dear, and an unknown caller may be no address at all. */
    LONGEST_WAIT = 1024,
    RESIDENT_SLOTS =
        32, /* written before the ring's pages are let go of, lest they look like a leak */
};
#define PATIENCE_NS (2 * NS_PER_S)

struct post post;
PER_THREAD struct stack_bounds own_stack;

static atomic_uint written_slots; /* it orders nothing */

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
    bool doubted, failed, waits;
    char input[4096], line[LETTER_BYTES], text[LETTER_BYTES];
    size_t line_bytes, text_bytes;
} known;

int64_t post_now_ns(void)
{
    struct timespec now = {0};
    if (!post.is_sandboxed)
        syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

int32_t post_own_pid(void)
{
    int32_t pid = post.is_sandboxed ? 0 : (int32_t)syscall(SYS_getpid);
    if (pid == 0 || pid == post.pid)
        return pid;
    struct stat space;
    int saved_errno = errno;
    bool is_shared = syscall(SYS_newfstatat, AT_FDCWD, "/proc/self/ns/pid", &space, 0) == 0 &&
                     space.st_ino == post.mailbox->pid_namespace;
    errno = saved_errno;
    return is_shared ? pid : 0;
}

void post_open(void)
{
    post.process = atomic_fetch_add(&post.mailbox->processes, 1);
    post.pid = 0; /* a child in a new pid namespace can have the number that its parent had */
    post.pid = post_own_pid();
    atomic_store(&stale, true);
    atomic_flag_clear(&busy); /* no other thread exists to finish its own try */
}

/* Signed, since the tail may have passed a head that was read a while ago. */
static int64_t free_slots(uint64_t head)
{
    return post.slot_count - (int64_t)(head - atomic_load(&post.mailbox->tail));
}

static bool try_to_reserve(int64_t count, uint64_t *first)
{
    struct mailbox *mailbox = post.mailbox;
    *first = atomic_load(&mailbox->head);
    if (free_slots(*first) < post.slot_count / 2 && !atomic_exchange(&mailbox->bell, 1))
        syscall(SYS_futex, &mailbox->bell, FUTEX_WAKE, 1);
    do {
        if (free_slots(*first) < count)
            return false;
    } while (!atomic_compare_exchange_weak(&mailbox->head, first, *first + (uint64_t)count));
    return true;
}

/* Draws `count` tickets from `first` on, unless the ring lacks room. Begin and commit each. */
static bool reserve(int64_t count, bool waits, uint64_t *first)
{
    uint64_t tid = post.pid ? (uint64_t)syscall(SYS_gettid) : 0;
    for (int64_t waited_ns = 0; !try_to_reserve(count, first); waited_ns += NS_PER_MS / 4) {
        if (waits && waited_ns >= PATIENCE_NS)
            post.mailbox->is_deserted = true;
        if (!waits || post.mailbox->is_deserted)
            return false;
        syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = NS_PER_MS / 4}, NULL);
    }
    for (uint64_t ticket = *first; ticket < *first + (uint64_t)count; ticket++)
        atomic_store_explicit(&post.mailbox->slots[ticket % post.slot_count].claim,
                              ticket << 32U | tid, memory_order_relaxed);
    return true;
}

static struct letter *begin(uint64_t ticket, enum letter_kind kind, size_t size)
{
    struct letter *letter = &post.mailbox->slots[ticket % post.slot_count].letter;
    letter->process = post.process;
    letter->kind = kind;
    letter->size = (uint16_t)size;
    if (kind != LETTER_STACK) {
        letter->pid = post.pid;
        letter->thread = (int32_t)syscall(SYS_gettid);
        letter->time_ns = post_now_ns();
    }
    return letter;
}

static void commit(uint64_t ticket)
{
    struct mailbox *mailbox = post.mailbox;
    atomic_store_explicit(&mailbox->slots[ticket % post.slot_count].stamp, ticket + 1,
                          memory_order_release);
    if (++written_slots % RESIDENT_SLOTS == 0)
        syscall(SYS_madvise, mailbox, sizeof *mailbox + post.slot_count * sizeof(struct slot),
                MADV_DONTNEED);
}

static bool post_bytes(enum letter_kind kind, union news news, const char *bytes, size_t size,
                       bool waits)
{
    uint64_t ticket;
    if (!reserve(1, waits, &ticket))
        return false;
    struct letter *letter = begin(ticket, kind, size);
    letter->news = news;
    for (size_t i = 0; i < size; i++) /* not by memcpy, which a sanitizer would check */
        ((volatile char *)letter->bytes)[i] = bytes[i];
    commit(ticket);
    return true;
}

void post_news(enum letter_kind kind, union news news, const char *bytes, size_t size)
{
    int saved_errno = errno;
    if (!post.is_sandboxed)
        post_bytes(kind, news, bytes, size, true);
    errno = saved_errno;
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

static void post_text(void)
{
    if (!post_bytes(LETTER_MAPS, (union news){0}, known.text, known.text_bytes, known.waits))
        atomic_store(&stale, true);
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

static void take_line(void)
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
        post_text();
    memcpy(known.text + known.text_bytes, known.line, known.line_bytes);
    known.text_bytes += known.line_bytes;
}

static void read_maps(void)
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
                take_line();
                known.line_bytes = 0;
            }
        }
    }
    syscall(SYS_close, fd);
    post_text();
}

/* Posts this process's mappings if `run` may not know the one that holds `ip`. */
static void announce(uint64_t ip, bool waits)
{
    /* A program that outlives `run` finds the ring full for good, and must not keep trying. */
    if ((free_slots(atomic_load(&post.mailbox->head)) <= 0 &&
         (!waits || post.mailbox->is_deserted)) ||
        atomic_flag_test_and_set(&busy))
        return;
    bool is_new = !is_known(ip);
    bool changed = atomic_exchange(&stale, false) || (is_new && !known.failed);
    known.doubted |= atomic_exchange(&post.mailbox->doubts[post.process % MAILBOX_DOUBTS], false);
    known.age++;
    known.waits = waits;
    if (changed || known.age >= (known.doubted || is_new ? known.patience : LONGEST_WAIT)) {
        read_maps();
        known.patience = changed ? 1 : known.patience * (known.patience < LONGEST_WAIT ? 2 : 1);
        known.age = 0;
        known.doubted = false;
        known.failed = !is_known(ip);
    }
    atomic_flag_clear(&busy);
}

void post_capture(enum letter_kind kind, union news news, const struct walk_start *start,
                  uintptr_t code)
{
    if (post.is_sandboxed)
        return;
    int saved_errno = errno;
    bool waits = kind != LETTER_SAMPLE;
    announce(code, waits);
    /* In the ring's last quarter a sample's copy gets one slot, since callers matter less than
     * samples. */
    int64_t room = waits ? post.slot_count
                         : free_slots(atomic_load(&post.mailbox->head)) - post.slot_count / 4;
    int64_t size = min_i64((int64_t)walk_stack_bytes(start), max_i64(room, 1) * LETTER_BYTES);
    uint64_t ticket;
    if (reserve((size + LETTER_BYTES - 1) / LETTER_BYTES + 1, waits, &ticket)) {
        for (int64_t offset = 0; offset < size; offset += LETTER_BYTES) {
            size_t piece = (size_t)min_i64(size - offset, LETTER_BYTES);
            walk_copy_stack(begin(ticket, LETTER_STACK, piece)->bytes, start, (size_t)offset,
                            piece);
            commit(ticket++);
        }
        struct letter *letter = begin(ticket, kind, 0);
        walk_capture(&letter->capture, start);
        letter->capture.stack_bytes = (uint32_t)size;
        letter->news = news;
        commit(ticket);
    } else if (!waits) {
        atomic_fetch_add(&post.mailbox->lost, news.sample.weight);
    }
    errno = saved_errno;
}

void post_announce(uintptr_t code)
{
    int saved_errno = errno;
    announce(code, true);
    errno = saved_errno;
}

void post_forget_maps(void)
{
    post.unloads++;
    atomic_store(&stale, true);
}
