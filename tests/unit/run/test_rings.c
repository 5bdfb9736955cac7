#include <string.h>

#include "cli/observe/cpu/rings.h"
#include "tests/unit/run/test.h"

enum { CPUS = 4, DATA_BYTES = 4096 };

/* Rings as the kernel would fill them. The last CPU is offline. */
struct kernel {
    struct perf_event_mmap_page pages[CPUS];
    char data[CPUS][DATA_BYTES];
    struct ring of_cpu[CPUS];
    struct rings rings;
    int64_t taken;
};

static void boot(struct kernel *kernel)
{
    *kernel = (struct kernel){.rings = {kernel->of_cpu, CPUS, .data_bytes = DATA_BYTES}};
    for (int cpu = 0; cpu < CPUS - 1; cpu++)
        kernel->of_cpu[cpu] = (struct ring){.page = &kernel->pages[cpu], .data = kernel->data[cpu]};
}

/* Its size does not divide the ring's, so some wrap around. It carries its CPU as its thread. */
static void post(struct kernel *kernel, uint32_t cpu, uint32_t type, int64_t time_ns)
{
    struct {
        struct perf_event_header header;
        struct ring_origin origin;
    } record = {{type, 0, sizeof record}, {1, cpu, time_ns}};
    char bytes[sizeof record];
    memcpy(bytes, &record, sizeof record);
    for (size_t i = 0; i < sizeof record; i++)
        kernel->data[cpu][kernel->pages[cpu].data_head++ % DATA_BYTES] = bytes[i];
}

static void take(void *context, struct ring_record *record)
{
    struct kernel *kernel = context;
    assert_int_equal(record->origin.time_ns, kernel->taken++);
    assert_int_equal(record->origin.tid, record->cpu);
    assert_int_equal(record->count, 2);
    assert_int_equal(record->words[1], record->origin.time_ns);
}

TEST(records_of_all_cpus_come_in_order_of_time)
{
    static struct kernel kernel;
    boot(&kernel);
    uint64_t seed = 1;
    int64_t posted = 0;
    for (int round = 0; round < 200; round++) {
        while (posted < kernel.taken + 100)
            post(&kernel, (uint32_t)draw_below(&seed, CPUS - 1), PERF_RECORD_SWITCH, posted++);
        int64_t until_ns = kernel.taken + draw_below(&seed, 101);
        rings_read(&kernel.rings, until_ns, take, &kernel);
        assert_int_equal(kernel.taken, until_ns);
    }
    assert_false(kernel.rings.has_gap);
}

TEST(a_loss_or_a_full_ring_is_a_gap)
{
    static struct kernel kernel;
    boot(&kernel);
    post(&kernel, 0, PERF_RECORD_LOST, 0);
    rings_read(&kernel.rings, 1, take, &kernel);
    assert_true(kernel.rings.has_gap);

    boot(&kernel);
    for (int64_t time_ns = 0; time_ns < DATA_BYTES / 24; time_ns++)
        post(&kernel, 1, PERF_RECORD_SWITCH, time_ns);
    rings_read(&kernel.rings, DATA_BYTES, take, &kernel);
    assert_true(kernel.rings.has_gap);
    assert_int_equal(kernel.taken, DATA_BYTES / 24);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_of_all_cpus_come_in_order_of_time),
        cmocka_unit_test(a_loss_or_a_full_ring_is_a_gap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
