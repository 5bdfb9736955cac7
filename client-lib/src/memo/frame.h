/* Lays a tally out as FRAME_MEMO. */
#ifndef CLIENT_MEMO_FRAME_H
#define CLIENT_MEMO_FRAME_H

#include "client-lib/src/memo/counts.h"
#include "client-lib/src/memo/settings.h"

struct memo_frame {
    struct frame_memo fixed;
    uint8_t rest[MEMO_MAX_FRAME_BYTES - sizeof(struct frame_memo)];
};

/* Returns the frame's size. Its header, index, flags and calls are left to the caller. */
size_t memo_frame_build(struct memo_frame *frame, const struct memo_settings *settings,
                        struct memo_tally *tally);

#endif
