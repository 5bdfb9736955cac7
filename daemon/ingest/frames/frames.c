#include "daemon/ingest/frames/frames.h"

#include <stdarg.h>
#include <stdio.h>

void decoder_lose(const struct decoder *decoder, enum loss kind, uint64_t count)
{
    model_lose(decoder->model, decoder->stream ? decoder->stream->process->job : NULL, kind, count);
}

int refuse(struct decoder *decoder, int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(decoder->error, sizeof decoder->error, format, arguments);
    va_end(arguments);
    decoder_lose(decoder, LOSS_frames_malformed, code == EPROTO);
    decoder_lose(decoder, LOSS_frames_oversized, code == EMSGSIZE);
    decoder->model->counters.versions_refused += code == EPROTONOSUPPORT;
    return -code;
}
