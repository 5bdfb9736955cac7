/* The model reads no clock. This is how those who call it do. */
#ifndef DAEMON_NOW_H
#define DAEMON_NOW_H

#include <uv.h>

#include "daemon/model/jobs/model.h"

static inline int64_t timeline_now_ms(const struct model *model)
{
    return model_timeline_ms(model, (int64_t)uv_hrtime());
}

#endif
