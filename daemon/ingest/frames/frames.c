#include "daemon/ingest/frames/frames.h"

#include <stdarg.h>
#include <stdio.h>

int refuse(struct decoder *decoder, int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(decoder->error, sizeof decoder->error, format, arguments);
    va_end(arguments);
    struct counters *counters = &decoder->model->counters;
    counters->frames_malformed += code == EPROTO;
    counters->frames_oversized += code == EMSGSIZE;
    counters->versions_refused += code == EPROTONOSUPPORT;
    return -code;
}
