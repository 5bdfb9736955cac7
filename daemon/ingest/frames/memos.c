/* Checks a memoization report, and records it. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "daemon/ingest/frames/frames.h"
#include "daemon/model/jobs/record.h"

int decode_memo(struct decoder *decoder, const struct frame *frame)
{
    const char *fault = memo_fault(&frame->memo);
    if (fault)
        return refuse(decoder, EPROTO, "MEMO with %s", fault);
    size_t rows_size = memo_rows_bytes(&frame->memo);
    if (rows_size > frame->rest_size)
        return refuse(decoder, EPROTO, "MEMO has fewer rows than its top_count");
    const char *text = frame->rest + rows_size;
    size_t text_size = frame->rest_size - rows_size;
    size_t name_size = strnlen(text, text_size);
    if (name_size == text_size || name_size > FRAME_MAX_TEXT_BYTES ||
        text_size - name_size - 1 > FRAME_MAX_TEXT_BYTES)
        return refuse(decoder, EPROTO,
                      "MEMO needs a name, a NUL and a signature, of at most %d bytes each",
                      FRAME_MAX_TEXT_BYTES);
    char *name = text_clean(text, name_size);
    char *signature = text_clean(text + name_size + 1, text_size - name_size - 1);
    record_memo(decoder->stream, &frame->memo, frame->rest, name, signature);
    free(name);
    free(signature);
    return 0;
}
