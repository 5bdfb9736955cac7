#include "daemon/ingest/socket/upload.h"

#include <errno.h>
#include <stdio.h>

#include "common/alloc.h"

struct upload {
    struct user *user;
    struct connection *connection; /* NULL once closed */
    struct benchmark benchmark;
    size_t weight; /* its part of the user's uploading_bytes */
    bool storing;
};

static void upload_free(struct upload *upload)
{
    if (upload->connection)
        upload->connection->upload = NULL;
    upload->user->uploading_bytes -= upload->weight;
    benchmark_free(&upload->benchmark);
    free(upload);
}

static void on_stored(void *context, const char *error)
{
    struct upload *upload = context;
    struct connection *connection = upload->connection;
    upload_free(upload);
    if (connection && error) {
        char cause[320];
        snprintf(cause, sizeof cause, "the history cannot be written: %s", error);
        connection_refuse(connection, EIO, cause);
    } else if (connection) {
        connection->decoder.sequence = connection->committing.sequence =
            connection->stored.sequence = 1;
        connection_acknowledge(connection);
    }
}

void upload_take_part(struct store *store, struct connection *connection)
{
    struct user *user = connection->user;
    const struct reader *part = &connection->decoder.part;
    struct upload *upload = connection->upload;
    if (!upload) {
        upload = connection->upload = alloc_zeroed(1, sizeof *upload);
        *upload = (struct upload){user, connection,
                                  .benchmark = {.uid = user->uid, .user = alloc_text(user->name)}};
    }
    bytes_append(&upload->benchmark.frames, part->at, (size_t)(part->end - part->at));
    size_t weight = benchmark_weight(upload->benchmark.frames.size);
    user->uploading_bytes += weight - upload->weight;
    upload->weight = weight;
    if (user->uploading_bytes > connection->set->model->limits.benchmark_mb_per_user << 20U) {
        connection_refuse(connection, EUSERS,
                          "too much of benchmark results at once; see --max-benchmark-mb-per-user");
    } else if (benchmark_is_whole(&connection->decoder.benchmark)) {
        upload->storing = true;
        store_add_benchmark(store, &upload->benchmark, on_stored, upload);
    }
}

void upload_abandon(struct connection *connection)
{
    struct upload *upload = connection->upload;
    if (upload && upload->storing) {
        upload->connection = NULL;
    } else if (upload) {
        connection->set->model->counters.benchmarks_refused++;
        upload_free(upload);
    }
}
