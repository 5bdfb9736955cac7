/* The input is what programs post under --diagnose and --sample: for each letter a byte of the
 * flags below, its head, and as many bytes as that says. Their code is this program's own.
 * A letter's bytes may also stand for a perf map, or for the kernel's records. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/observe/preloaded/letters.h"
#include "cli/observe/sampler/perf.h"
#include "common/alloc.h"
#include "common/clock.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/machine.h"

enum {
    THEN_READ = 1,
    THEN_SWEEP = 2,
    THEN_DESERT = 4,
    IS_UNFINISHED = 8,
    IS_PERF_MAP = 16,
    IS_RING = 32
};
enum { SLOTS = 32, CODE_START = 1 << 28 /* as in seeds.py */ };

/* `run` never closes its collector, and reading call-frame information takes long. So this one is
 * kept, and only what an input adds is taken out again. */
static struct collector collector;
static struct module *program;

static void open_collector(void)
{
    struct stat file;
    collector_open(&collector);
    REQUIRE(stat("/proc/self/exe", &file) == 0);
    program = modules_find(
        &collector.unwinder.modules,
        &(struct mapped_file){"/program", file.st_dev, file.st_ino, getpid(), clock_now_ns()});
    REQUIRE(modules_place(program, 0) && program->cfi);
}

static void clear_collector(void)
{
    struct modules *modules = &collector.unwinder.modules;
    for (struct stack *stack; (stack = stacks_pop(&collector.stacks)); stack_free(stack))
        for (size_t i = 0; i < stack->depth; i++)
            REQUIRE(stack->key[i] >> PLACE_ADDRESS_BITS < modules->count);
    REQUIRE(collector.stacks.bytes == 0);
    while (collector.unwinder.spaces)
        spaces_forget(&collector.unwinder.spaces, collector.unwinder.spaces->process);
    while (modules->count > program->index + 1) {
        struct module *module = modules->by_index[--modules->count];
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the first modules stay */
        HASH_DEL(modules->by_key, module);
        free(module);
    }
    while (modules->jit_count > 0)
        free((char *)modules->jit_names[--modules->jit_count]);
}

/* They wrap round its end. */
static void read_ring(const uint8_t *bytes, size_t size)
{
    enum { RING_BYTES = 1 << 17, START = RING_BYTES - 64 };
    static char data[RING_BYTES];
    for (size_t i = 0; i < LETTER_BYTES; i++)
        data[(START + i) % RING_BYTES] = (char)(i < size ? bytes[i] : 0);
    struct perf_event_mmap_page page = {.data_head = START + size};
    struct ring ring = {.page = &page, .data = data, .tail = START};
    rings_read(&(struct rings){&ring, 1, .data_bytes = RING_BYTES}, INT64_MAX, perf_take,
               &collector);
}

static void post(struct letters *letters, struct reader *in)
{
    struct mailbox *mailbox = letters->mailbox;
    struct letter letter = {0};
    uint8_t flags = 0;
    reader_copy(in, &flags, sizeof flags);
    reader_copy(in, &letter, offsetof(struct letter, bytes));
    const uint8_t *bytes = in->at;
    size_t size = letter.size <= LETTER_BYTES ? letter.size : 0;
    reader_copy(in, letter.bytes, size);
    if (flags & IS_PERF_MAP && !in->failed)
        machine_add_file(".map", bytes, size);
    if (flags & IS_RING && !in->failed)
        read_ring(bytes, size);
    struct slot *slot = &mailbox->slots[mailbox->head++ % SLOTS];
    slot->letter = letter;
    slot->stamp = flags & IS_UNFINISHED ? 0 : mailbox->head;
    slot->claim = (mailbox->head - 1) << 32U | (uint32_t)letter.thread;
    mailbox->is_deserted |= flags & THEN_DESERT;
    letters->swept_ns = flags & THEN_SWEEP ? -NS_PER_S : clock_now_ns();
    if (flags & THEN_READ || mailbox->head - mailbox->tail == SLOTS)
        letters_read(letters, false);
}

/* Once all is freed, nothing may be left over. */
static void clear_heap(struct heap *heap)
{
    heap_forget_all(heap, 0);
    heap->peaks++;
    heap->started_ns = INT64_MAX;
    heap_sweep(heap, 0, true);
    REQUIRE(heap->held == 0 && heap->block_count == 0 && heap->site_bytes == 0 && !heap->ended);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!program)
        open_collector();
    struct mailbox *mailbox = alloc_zeroed(1, sizeof *mailbox + SLOTS * sizeof(struct slot));
    struct letters *letters = alloc_zeroed(1, sizeof *letters);
    mailbox->slot_count = SLOTS;
    machine_start();
    letters_open(letters, mailbox, &collector);
    letters_ask_for_samples(letters, 10 * NS_PER_MS, false);
    spaces_map(&collector.unwinder.spaces, PROCESS_OF_MAILBOX,
               (struct mapping){CODE_START, 2 * (uint64_t)CODE_START, 0, program});
    for (struct reader in = reader_of(data, size); reader_more(&in);)
        post(letters, &in);
    letters_read(letters, true);

    struct teller teller = {machine_uplink(), &(struct tree){0}, 1, false};
    children_tell(&letters->children, &teller);
    machine_deliver(teller.uplink);
    clear_heap(&letters->heap);
    clear_collector();
    machine_stop();
    free(letters);
    free(mailbox);
    return 0;
}
