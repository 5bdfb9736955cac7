/* Checks frames and applies them to the model. It does no I/O, and serves sockets and journals
 * alike. */
#ifndef INGEST_FRAMES_DECODER_H
#define INGEST_FRAMES_DECODER_H

#include "daemon/ingest/frames/frames.h"

/* Consumes whole frames until one needs the caller. Returns an enum decoded, or a negative errno
 * with the cause in `error`; the frames before a bad one stay applied. */
int decode_frames(struct decoder *decoder, struct reader *in, int64_t now_ms);

#endif
