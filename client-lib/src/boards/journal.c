#include "client-lib/src/boards/journal.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    RING_BYTES = SHARED_JOURNAL_BYTES,
    WAKE_BYTES = RING_BYTES / 16,
    /* With more than this unacknowledged, the pages would soon be faulted in again. */
    RELEASE_MAX_LIVE_BYTES = RING_BYTES / 8,
    RELEASE_MIN_BYTES = 64 << 10,
    /* These two keep each hold of the lock short. */
    RELEASE_MAX_BYTES = 256 << 10,
    ACKNOWLEDGE_MAX_FRAMES = 1024,
};

void journal_init(struct journal *journal, struct shared_header *header)
{
    *journal = (struct journal){
        .lock = PTHREAD_MUTEX_INITIALIZER,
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

static void drop_oldest(struct journal *journal, uint64_t head)
{
    struct frame_header frame;
    copy_out(journal, journal->tail.position, &frame, sizeof frame);
    /* A stray write by the host must not send this past the head, or round in circles. */
    uint64_t live = head - journal->tail.position;
    journal->tail.position += frame.size >= sizeof frame && frame.size <= live ? frame.size : live;
    journal->tail.sequence++;
    journal->tail.events += frame.type == FRAME_EVENT;
}

static void publish_tail(struct journal *journal)
{
    struct shared_header *header = journal->header;
    struct journal_tail *next = &header->tails[(LOAD(header->tail_turn) + 1) % 2];
    STORE(next->position, journal->tail.position);
    STORE(next->sequence, journal->tail.sequence);
    STORE(next->events, journal->tail.events);
    /* The acquire half keeps the reuse of the bytes from coming first. */
    atomic_fetch_add_explicit(&header->tail_turn, 1, memory_order_acq_rel);
}

bool journal_append(struct journal *journal, const void *frame, size_t size)
{
    pthread_mutex_lock(&journal->lock);
    uint64_t head = journal_head(journal);
    if (head + size - journal->tail.position > RING_BYTES) {
        while (head + size - journal->tail.position > RING_BYTES)
            drop_oldest(journal, head);
        publish_tail(journal);
    }
    size_t first = before_wrap(head, size);
    memcpy(journal->ring + head % RING_BYTES, frame, first);
    memcpy(journal->ring, (const uint8_t *)frame + first, size - first);
    STORE_RELEASE(journal->header->journal_head, head + size);
    pthread_mutex_unlock(&journal->lock);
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
    pthread_mutex_lock(&journal->lock);
    *tail = journal->tail;
    if (position < tail->position)
        position = tail->position;
    uint64_t available = limit > position ? limit - position : 0;
    if (size > available)
        size = (size_t)available;
    copy_out(journal, position, buffer, size);
    pthread_mutex_unlock(&journal->lock);
    return whole_frames(buffer, size);
}

/* Returns true if there may be more to do. */
static bool forget_some(struct journal *journal, uint64_t sequence)
{
    uint64_t head = journal_head(journal);
    unsigned count = 0;
    for (; count < ACKNOWLEDGE_MAX_FRAMES; count++) {
        if (journal->tail.sequence >= sequence || journal->tail.position == head)
            break;
        drop_oldest(journal, head);
    }
    if (count)
        publish_tail(journal);
    return count == ACKNOWLEDGE_MAX_FRAMES;
}

/* The ring's resident pages are those from the result up to `*end`. */
static uint64_t resident_start(const struct journal *journal, uint64_t *end)
{
    uint64_t released = LOAD(journal->released);
    *end = (journal_head(journal) + journal->page_bytes - 1) & ~(journal->page_bytes - 1);
    return *end - released > RING_BYTES ? *end - RING_BYTES : released;
}

/* Returns true if there may be more to do. */
static bool release_some(struct journal *journal)
{
    uint64_t end;
    uint64_t start = resident_start(journal, &end);
    uint64_t needed = journal->tail.position & ~(journal->page_bytes - 1);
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
    atomic_store(&journal->releasing, false);
    return released;
}

void journal_acknowledge(struct journal *journal, uint64_t sequence)
{
    for (bool more = true; more;) {
        pthread_mutex_lock(&journal->lock);
        more = forget_some(journal, sequence) || release_some(journal);
        pthread_mutex_unlock(&journal->lock);
    }
}

void journal_measure_begin(struct journal *journal)
{
    atomic_fetch_add(&journal->measuring, 1);
    if (atomic_load(&journal->releasing)) {
        pthread_mutex_lock(&journal->lock);
        pthread_mutex_unlock(&journal->lock);
    }
}

int64_t journal_measure_end_kb(struct journal *journal)
{
    uint64_t end;
    uint64_t start = resident_start(journal, &end);
    atomic_fetch_sub(&journal->measuring, 1);
    return (int64_t)((end - start) / 1024);
}
