#include "client-lib/src/boards/journal.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "client-lib/src/host/own_memory.h"

enum {
    RING_BYTES = SHARED_JOURNAL_BYTES,
    WAKE_BYTES = RING_BYTES / 16,
    /* With more than this unacknowledged, the pages would soon be faulted in again. */
    RELEASE_MAX_LIVE_BYTES = RING_BYTES / 8,
    RELEASE_MIN_BYTES = 64 << 10,
    /* These two keep each hold of the latch short. */
    RELEASE_MAX_BYTES = 256 << 10,
    ACKNOWLEDGE_MAX_FRAMES = 1024,
};

void journal_init(struct journal *journal, struct shared_header *header)
{
    *journal = (struct journal){
        .header = header,
        .ring = (uint8_t *)header + SHARED_JOURNAL_OFFSET,
        .page_bytes = (uint64_t)sysconf(_SC_PAGESIZE),
    };
}

uint64_t journal_head(const struct journal *journal)
{
    return LOAD_ACQUIRE(journal->header->journal_head);
}

static size_t before_wrap(uint64_t position, uint64_t size)
{
    uint64_t room = RING_BYTES - position % RING_BYTES;
    return (size_t)(size < room ? size : room);
}

static void copy_out(const struct journal *journal, uint64_t position, void *to, size_t size)
{
    size_t first = before_wrap(position, size);
    memcpy(to, journal->ring + position % RING_BYTES, first);
    memcpy((uint8_t *)to + first, journal->ring, size - first);
}

static struct journal_mark read_tail(const struct journal *journal)
{
    const struct journal_tail *tail = &journal->header->tails[LOAD(journal->header->tail_turn) % 2];
    return (struct journal_mark){LOAD(tail->position), LOAD(tail->sequence), LOAD(tail->events)};
}

static void drop_oldest(const struct journal *journal, struct journal_mark *tail, uint64_t head)
{
    struct frame_header frame;
    copy_out(journal, tail->position, &frame, sizeof frame);
    /* A stray write by the host must not send this past the head, or round in circles. */
    uint64_t live = head - tail->position;
    bool sound = frame.size >= sizeof frame && frame.size <= live && live <= RING_BYTES;
    tail->position += sound ? frame.size : live;
    tail->sequence++;
    tail->events += frame.type == FRAME_EVENT;
}

static void publish_tail(struct shared_header *header, const struct journal_mark *tail)
{
    uint64_t turn = LOAD(header->tail_turn) + 1;
    STORE(header->tails[turn % 2].position, tail->position);
    STORE(header->tails[turn % 2].sequence, tail->sequence);
    STORE(header->tails[turn % 2].events, tail->events);
    STORE_RELEASE(header->tail_turn, turn);
    /* A release holds back no later store. This keeps the reuse of the bytes, and of the other
     * tail, behind the turn; it pairs with the reader's fence after it copies. */
    atomic_thread_fence(memory_order_release);
}

/* The ring's resident pages are those from the result up to `*end`. */
static uint64_t resident_start(const struct journal *journal, uint64_t *end)
{
    uint64_t released = LOAD(journal->released);
    *end = (journal_head(journal) + journal->page_bytes - 1) & ~(journal->page_bytes - 1);
    return *end - released > RING_BYTES ? *end - RING_BYTES : released;
}

static void count_pages(struct journal *journal)
{
    uint64_t end;
    uint64_t start = resident_start(journal, &end);
    int64_t change = (int64_t)(end - start) - journal->resident_bytes;
    journal->resident_bytes += change;
    if (change)
        own_memory_add(OWN_SHARED, change);
}

int journal_append(struct journal *journal, const void *frame, size_t size)
{
    if (!latch_take(&journal->latch))
        return -EDEADLK;
    uint64_t head = journal_head(journal);
    struct journal_mark tail = read_tail(journal);
    if (head + size - tail.position > RING_BYTES) {
        while (head + size - tail.position > RING_BYTES)
            drop_oldest(journal, &tail, head);
        publish_tail(journal->header, &tail);
    }
    size_t first = before_wrap(head, size);
    memcpy(journal->ring + head % RING_BYTES, frame, first);
    memcpy(journal->ring, (const uint8_t *)frame + first, size - first);
    STORE_RELEASE(journal->header->journal_head, head + size);
    count_pages(journal);
    latch_release(&journal->latch);
    return head / WAKE_BYTES != (head + size) / WAKE_BYTES;
}

static size_t whole_frames(const uint8_t *bytes, size_t size)
{
    size_t whole = 0;
    struct frame_header frame;
    while (size - whole >= sizeof frame) {
        memcpy(&frame, bytes + whole, sizeof frame);
        if (frame.size < sizeof frame || frame.size > size - whole)
            break;
        whole += frame.size;
    }
    return whole;
}

size_t journal_read(struct journal *journal, uint64_t position, uint64_t limit, uint8_t *buffer,
                    size_t size, struct journal_mark *tail)
{
    *tail = (struct journal_mark){0};
    if (!latch_take(&journal->latch))
        return 0;
    *tail = read_tail(journal);
    if (position < tail->position)
        position = tail->position;
    uint64_t available = limit > position ? limit - position : 0;
    if (size > available)
        size = (size_t)available;
    copy_out(journal, position, buffer, size);
    latch_release(&journal->latch);
    return whole_frames(buffer, size);
}

/* Returns true if there may be more to do. */
static bool forget_some(struct journal *journal, uint64_t sequence)
{
    uint64_t head = journal_head(journal);
    struct journal_mark tail = read_tail(journal);
    unsigned count = 0;
    for (; count < ACKNOWLEDGE_MAX_FRAMES && tail.sequence < sequence && tail.position != head;
         count++)
        drop_oldest(journal, &tail, head);
    if (count)
        publish_tail(journal->header, &tail);
    return count == ACKNOWLEDGE_MAX_FRAMES;
}

/* Returns true if there may be more to do. */
static bool release_some(struct journal *journal)
{
    uint64_t end;
    uint64_t start = resident_start(journal, &end);
    uint64_t needed = read_tail(journal).position & ~(journal->page_bytes - 1);
    if (end - needed > RELEASE_MAX_LIVE_BYTES || needed < start + RELEASE_MIN_BYTES)
        return false;
    size_t size = before_wrap(start, needed - start);
    if (size > RELEASE_MAX_BYTES)
        size = RELEASE_MAX_BYTES;
    atomic_store(&journal->releasing, true);
    bool released = atomic_load(&journal->measuring) == 0 &&
                    madvise(journal->ring + start % RING_BYTES, size, MADV_REMOVE) == 0;
    if (released)
        STORE(journal->released, start + size);
    count_pages(journal);
    atomic_store(&journal->releasing, false);
    return released;
}

void journal_acknowledge(struct journal *journal, uint64_t sequence)
{
    for (bool more = true; more && latch_take(&journal->latch);) {
        more = forget_some(journal, sequence) || release_some(journal);
        latch_release(&journal->latch);
    }
}

void journal_measure_begin(struct journal *journal)
{
    atomic_fetch_add(&journal->measuring, 1);
    if (atomic_load(&journal->releasing) && latch_take(&journal->latch))
        latch_release(&journal->latch);
}

void journal_measure_end(struct journal *journal)
{
    atomic_fetch_sub(&journal->measuring, 1);
}
