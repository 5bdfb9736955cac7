#include "client-lib/preload/heap.h"

#include "common/numbers.h"

enum {
    LEAST_INTERVAL = 512 << 10,
    SURE_BYTES = 32 << 20,
    UNSTARTED_BYTES = 64 << 10, /* between looks at whether sampling has begun */
    BUCKET_SLOTS = 8,
    BLOCKS_PER_DOUBLING = 4096, /* of the interval, so that the table never fills */
};

/* Growth is bounded by memory, but blocks that are freed again are not. A tree gets one such sample
 * for each spacing, and so many at once; past that, the interval grows with the square of the
 * excess. */
#define CHURN_SPACING_NS NS_PER_MS
#define CHURN_BURST_NS (250 * CHURN_SPACING_NS)
#define CHURN_DOUBLING_NS (16 * CHURN_SPACING_NS)

PER_THREAD size_t heap_left[HEAP_CLASSES];
_Atomic uint8_t heap_marks[1U << HEAP_BUCKET_BITS];

static PER_THREAD struct {
    size_t intervals[HEAP_CLASSES]; /* that `heap_left` was drawn with; 0: it has yet to be */
    bool is_shortened[HEAP_CLASSES];
    uint64_t random;
} self;

/* A block's address plus its class, or 0. Most buckets use only the first row, and so few pages. */
static _Atomic uintptr_t slots[BUCKET_SLOTS][1U << HEAP_BUCKET_BITS];
static atomic_uint block_count;
static atomic_bool is_started, has_mappings;

void heap_start(void)
{
    is_started = true;
}

void heap_forget_all(void)
{
    for (size_t bucket = 0; block_count > 0 && bucket < sizeof heap_marks; bucket++) {
        for (uint64_t marks = atomic_load_explicit(&heap_marks[bucket], memory_order_relaxed);
             marks;) {
            slots[take_bit(&marks)][bucket] = 0;
            heap_marks[bucket] = 0;
        }
    }
    block_count = 0;
    self.random = 0;
}

/* With a mean of 2^16. In integers, which leave the program's floating-point flags alone. */
static uint64_t draw_exponential(void)
{
    enum { LN_2 = 45426 };
    if (!self.random)
        self.random = (uint64_t)post_now_ns() * UINT64_C(0x9e3779b97f4a7c15) ^ (uintptr_t)&self;
    self.random = self.random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    unsigned zeros = (unsigned)__builtin_clzll(self.random | 1U);
    uint64_t mantissa = self.random << zeros >> 33U, log = (uint64_t)(zeros + 1) << 16U;
    /* From 1 to 2, in units of 2^-30. Each squaring gives the next bit of its logarithm. */
    for (uint64_t bit = 1U << 15U; bit; bit >>= 1U) {
        mantissa = mantissa * mantissa >> 30U;
        uint64_t carry = mantissa >> 31U;
        log -= bit * carry;
        mantissa >>= carry;
    }
    return log * LN_2 >> 16U;
}

static void draw_distance(unsigned class)
{
    int64_t excess =
        clamp_i64((post.mailbox->churn_ns[class] - post_now_ns()) / CHURN_DOUBLING_NS, 0, 1024);
    size_t interval = (size_t)(LEAST_INTERVAL * (1 + excess * excess))
                      << min_i64(block_count / BLOCKS_PER_DOUBLING, 20);
    self.intervals[class] = interval;
    heap_left[class] = (interval >> 16U) * draw_exponential();
    /* So that a block that is sure to be sampled never passes. A distance has no memory, so the
     * rest of it can be drawn anew. */
    self.is_shortened[class] = heap_left[class] >= SURE_BYTES;
    heap_left[class] = self.is_shortened[class] ? SURE_BYTES - 1 : heap_left[class];
}

static void charge_churn(unsigned class, int64_t cost_ns)
{
    _Atomic int64_t *churn_ns = &post.mailbox->churn_ns[class];
    *churn_ns = max_i64(*churn_ns, post_now_ns() - CHURN_BURST_NS) + cost_ns;
}

/* Whether the distance has really run out. It draws the next. */
static bool is_due(size_t size, union news *news)
{
    unsigned class = size > HEAP_SMALL_BYTES;
    if (!is_started || post.mailbox->is_deserted || post.is_sandboxed) {
        heap_left[class] = is_started ? LEAST_INTERVAL : UNSTARTED_BYTES;
        self.intervals[class] = 0;
        return false;
    }
    bool is_hit = self.intervals[class] > 0 && !self.is_shortened[class];
    /* What the block overshot a stand-in distance by is yet to be measured against a true one. */
    if (!is_hit && size < SURE_BYTES) {
        size_t rest = 0 - heap_left[class];
        draw_distance(class);
        if (!__builtin_sub_overflow(heap_left[class], rest, &heap_left[class]))
            return false;
    }
    news->heap.size = size;
    news->heap.interval = size >= SURE_BYTES ? 0 : self.intervals[class];
    draw_distance(class);
    return true;
}

static bool remember(const void *block, unsigned class)
{
    size_t bucket = heap_bucket(block);
    for (unsigned slot = 0; slot < BUCKET_SLOTS; slot++) {
        if (!(atomic_fetch_or(&heap_marks[bucket], 1U << slot) & 1U << slot)) {
            slots[slot][bucket] = (uintptr_t)block + class;
            block_count++;
            return true;
        }
    }
    return false;
}

void *heap_sample(void *block, size_t size)
{
    union news news = {.heap.address = (uintptr_t)block};
    struct walk_start start = walk_from_here(own_stack);
    if (is_due(size, &news) && block && remember(block, size > HEAP_SMALL_BYTES))
        post_capture(LETTER_ALLOCATION, news, &start, (uintptr_t)__builtin_return_address(0));
    return block;
}

void *heap_sample_mapping(void *block, size_t size)
{
    union news news = {.heap.address = (uintptr_t)block};
    struct walk_start start = walk_from_here(own_stack);
    if (is_due(size, &news) && block) {
        has_mappings = true;
        post_capture(LETTER_ALLOCATION, news, &start, (uintptr_t)__builtin_return_address(0));
    }
    return block;
}

void heap_release(const void *block)
{
    size_t bucket = heap_bucket(block);
    for (uint64_t marks = block ? heap_marks[bucket] : 0; marks;) {
        unsigned slot = take_bit(&marks);
        uintptr_t class = slots[slot][bucket] - (uintptr_t)block;
        if (class >= HEAP_CLASSES)
            continue;
        slots[slot][bucket] = 0;
        atomic_fetch_and(&heap_marks[bucket], ~(1U << slot));
        block_count--;
        charge_churn((unsigned)class, CHURN_SPACING_NS);
        post_news(LETTER_RELEASE, (union news){.heap.address = (uintptr_t)block}, NULL, 0);
        return;
    }
}

/* Any part of a mapping can go, so only the reader knows whether it was sampled. */
void heap_release_mapping(const void *start, size_t size)
{
    size_t interval = self.intervals[HEAP_LARGE];
    if (!has_mappings || size == 0)
        return;
    charge_churn(HEAP_LARGE, size >= interval
                                 ? CHURN_SPACING_NS
                                 : CHURN_SPACING_NS * (int64_t)size / (int64_t)interval);
    post_news(LETTER_RELEASE, (union news){.heap = {(uintptr_t)start, size, 0}}, NULL, 0);
}

void heap_move_mapping(const void *from, size_t old_size, const void *to, size_t size)
{
    if (has_mappings)
        post_news(LETTER_MOVE,
                  (union news){.move = {(uintptr_t)from, old_size, (uintptr_t)to, size}}, NULL, 0);
}
