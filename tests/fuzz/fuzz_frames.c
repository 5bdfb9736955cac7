/* The input is what clients send. A refusal or an exit ends one connection and the next begins
 * there, so an input can hold several processes. A FLUSH moves the clock on by its token. */
#include <string.h>

#include "daemon/ingest/frames/decoder.h"
#include "daemon/model/jobs/joining/lifecycle.h"
#include "daemon/model/jobs/recording/watermark.h"
#include "tests/fuzz/fuzz.h"

enum { STEP_MAX_MS = 1 << 23 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct model *model = fuzz_model();
    int64_t now_ms = FUZZ_START_MS + model->offset_ms;
    const struct decoder fresh = {.model = model, .uid = 1000, .peer_pid = 42, .user = "user"};
    struct decoder decoder = fresh;
    struct reader in = reader_of(data, size);
    for (const uint8_t *before = NULL; in.at != before;) {
        before = in.at;
        int status = decode_frames(&decoder, &in, now_ms);
        REQUIRE(status >= 0 || strlen(decoder.error) > 0);
        REQUIRE(status != DECODED_PART || (!decoder.stream && decoder.part.end == in.at));
        if (status == DECODED_FLUSH) {
            now_ms += (int64_t)(decoder.token % STEP_MAX_MS);
            model_advance(model, now_ms);
        }
        if (status == DECODED_EXIT)
            fuzz_end_process(decoder.stream->process, &decoder.ending);
        if (status == DECODED_EXIT || status < 0)
            decoder = fresh;
    }
    fuzz_examine(model, now_ms + MODEL_PATIENCE_MS);
    model_destroy(model);
    return 0;
}
