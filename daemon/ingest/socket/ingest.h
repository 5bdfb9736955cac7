/* The socket that programs report to, and the scan of their boards. */
#ifndef INGEST_SOCKET_INGEST_H
#define INGEST_SOCKET_INGEST_H

#include <uv.h>

#include "daemon/ingest/socket/hooks.h"
#include "daemon/model/jobs/model.h"

struct ingest;

/* Takes a listening, non-blocking socket. Processes that the model lists as running get a moment
 * to reconnect; `same_boot` says whether their pids still mean anything. On failure it logs the
 * cause and returns NULL. */
struct ingest *ingest_start(uv_loop_t *loop, struct model *model, int listen_fd, bool same_boot,
                            const struct ingest_hooks *hooks);

/* Reads what clients have sent so far and lets go of them, leaving their jobs running. */
void ingest_stop(struct ingest *ingest);
/* Once the loop has run out. */
void ingest_free(struct ingest *ingest);

size_t ingest_connections(const struct ingest *ingest);

/* A commit has just taken every urgent job, and every ended one; or if it is full, all. */
void ingest_commit_began(struct ingest *ingest, bool is_full);

/* That commit is on disk: acknowledges what it held. */
void ingest_commit_ended(struct ingest *ingest);

#endif
