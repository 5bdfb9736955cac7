/* The input is a list of steps: words that a process writes to its segment, and scans of it by the
 * daemon in between. At the end the process dies, and the daemon takes what is left. */
#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "daemon/ingest/boards/boards.h"
#include "daemon/model/jobs/joining/join.h"
#include "daemon/model/jobs/joining/lifecycle.h"
#include "daemon/model/jobs/recording/watermark.h"
#include "tests/fuzz/fuzz.h"

enum {
    SEGMENT_BYTES = SHARED_ARENA_OFFSET + (1 << 20),
    /* AddressSanitizer does not watch mappings, so a read past the end has to fault. */
    GUARD_BYTES = 1 << 20,
    STEP_MAX_MS = 1 << 14,
};

/* seeds.py writes the same layout. */
struct __attribute__((packed)) step {
    uint32_t offset : 31;
    uint32_t scans : 1;
    uint64_t value; /* the word, or the milliseconds that pass before the scan */
};

static struct stream *join(struct model *model)
{
    struct frame_hello hello = {
        .start_ns = FUZZ_START_MS * NS_PER_MS, .rank = -1, .flags = HELLO_SENDS_REGIONS};
    struct introduction who = {1000, 42, "user", &hello, "job", "", "process", {.pid = 0}};
    struct stream *stream = NULL;
    REQUIRE(model_join(model, &who, FUZZ_START_MS + model->offset_ms, &stream) == 0);
    return stream;
}

static int scan(struct boards *boards, int64_t at_ms, bool last)
{
    int64_t now_ms = at_ms + boards->stream->process->job->model->offset_ms;
    int status = boards_discover(boards);
    if (status == 0) {
        boards_last_sign_ns(boards);
        status = last ? boards_read_journal(boards, now_ms) : 0;
    }
    if (status == 0)
        status = boards_read_busy(boards, at_ms * NS_PER_MS);
    if (status == 0)
        status = boards_read_regions(
            boards, last || at_ms % 2 ? REFRESH_HISTOGRAMS : REFRESH_TOTALS, at_ms * NS_PER_MS);
    if (status == 0)
        status = boards_read_definitions(boards, now_ms);
    REQUIRE(status == 0 || status == -EBADMSG);
    return status;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint8_t *segment =
        mmap(NULL, SEGMENT_BYTES + GUARD_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(segment != MAP_FAILED && mprotect(segment, SEGMENT_BYTES, PROT_READ | PROT_WRITE) == 0);
    struct model *model = fuzz_model();
    struct boards boards = {.stream = join(model), .segments = {{segment, SEGMENT_BYTES}}};
    int64_t at_ms = FUZZ_START_MS;
    int status = 0;
    struct step step;
    for (size_t at = 0; status == 0 && at + sizeof step <= size; at += sizeof step) {
        memcpy(&step, data + at, sizeof step);
        uint64_t value = step.value;
        if (step.scans) {
            /* A long pause takes long to fill with bins, so random words give short ones. */
            at_ms += (int64_t)(value < STEP_MAX_MS ? value : value % 64);
            status = scan(&boards, at_ms, false);
            model_advance(model, at_ms + model->offset_ms);
        } else {
            memcpy(segment + step.offset % (SEGMENT_BYTES - sizeof value), &value, sizeof value);
        }
    }
    if (status == 0)
        scan(&boards, at_ms, true);
    boards_close(&boards);
    munmap(segment + SEGMENT_BYTES, GUARD_BYTES);

    int64_t now_ms = at_ms + model->offset_ms;
    struct life ending = {.state = STATE_VANISHED, .end_ms = now_ms, .exit_code = UNMEASURED};
    fuzz_end_process(boards.stream->process, &ending);
    fuzz_examine(model, now_ms);
    model_destroy(model);
    return 0;
}
