/* What ingest asks of the rest of the daemon. */
#ifndef INGEST_SOCKET_HOOKS_H
#define INGEST_SOCKET_HOOKS_H

#include "daemon/model/format/benchmark.h"

struct ingest_hooks {
    void *context;
    /* The model has changed. If `urgent`, a flush or the end of a job waits for a commit. */
    void (*changed)(void *context, bool urgent);
    /* Bins may have become ready, or a job has ended. */
    void (*advanced)(void *context);
    /* Stores a benchmark result, and calls back later. The result stays until then. */
    void (*publish)(void *context, const struct benchmark *benchmark, benchmark_stored *callback,
                    void *callback_context);
};

#endif
