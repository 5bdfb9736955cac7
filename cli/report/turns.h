/* Lets the runs of one user on one node take turns at writing kept reports. Those that keep the
 * same job in the same folder form a group, which has one file and one regular writer.
 *
 * They meet in a small file in /dev/shm, because the daemon may be gone when it matters. A right to
 * write is a lease, so a run that is killed or stopped holds up no other for long. A run that
 * cannot use that file is a node to itself. */
#ifndef CLI_REPORT_TURNS_H
#define CLI_REPORT_TURNS_H

#include <stdbool.h>

#include "proto/frames/frame.h"

/* Reasons to write. All but the first are reasons not to wait, and come to every rank together. */
enum occasion { OCCASION_SAMPLE, OCCASION_START, OCCASION_SIGTERM, OCCASION_FAILURE, OCCASIONS };

struct turns {
    int fd;                     /* -1: the table is this run's own */
    struct turns_table *table;  /* NULL until it has joined */
    uint64_t node, job, group;  /* hashes */
    uint64_t leases[OCCASIONS]; /* as it last took them */
};

/* Joins the group of a job's folder, which `pattern` was expanded to. If that has members, `id`
 * becomes their file's. */
void turns_join(struct turns *turns, const char *socket, const char *job, const char *pattern,
                const char *folder, uint8_t id[FRAME_ID_BYTES]);

bool turns_has_others(const struct turns *turns);

/* True unless another run has lately written for that reason: for a sample one of the group, and
 * else one of the job with the same pattern. */
bool turns_claim(struct turns *turns, enum occasion occasion, int64_t now_ms);

/* Counts bytes against the node's rate, or if negative takes them back. Returns when their turn
 * comes, which is after that of all that were counted before. */
int64_t turns_book(struct turns *turns, int64_t bytes, int64_t now_ms);

/* Leaves the group. Returns whether this run was its last member, and so has the last save. */
bool turns_leave(const struct turns *turns);

#endif
