/* Lets the runs of one user on one node take turns at writing kept reports. Those that keep the
 * same job in the same folder form a group, which has one file and one regular writer.
 *
 * They meet in a small file in /dev/shm, because the daemon may be gone when it matters. Its locks
 * end with their holders. A run that cannot use that file is a node to itself. */
#ifndef CLI_REPORT_TURNS_H
#define CLI_REPORT_TURNS_H

#include <stdbool.h>

#include "proto/frames/frame.h"

enum {
    TURNS_BYTES_PER_S = 256 << 10,
    TURNS_OCCASION_MS = 30000, /* about what the largest file takes at that rate */
};

/* Reasons to write at once, which may come to every rank together. */
enum occasion { OCCASION_SIGTERM, OCCASION_FAILURE, OCCASIONS };

struct turns;

/* Joins a group. If it has members, `id` becomes their file's; if not, *is_first is set. It may
 * wait for a last save. NULL without memory. */
struct turns *turns_join(const char *socket, const char *job, const char *folder,
                         uint8_t id[FRAME_ID_BYTES], bool *is_first);

bool turns_has_others(const struct turns *turns);

/* Whether this run is the group's regular writer. It becomes that if there is none. */
bool turns_is_writer(struct turns *turns);

/* True unless another member has lately written for that reason. */
bool turns_claim(struct turns *turns, enum occasion occasion, int64_t now_ms);

/* Counts bytes against the node's rate, or if negative takes them back. Returns when their turn
 * comes, which is after that of all that were counted before. */
int64_t turns_book(struct turns *turns, int64_t bytes, int64_t now_ms);

/* Leaves the group. Returns whether this run was its last member, and so has the last save. */
bool turns_leave(struct turns *turns);

/* Accepts NULL. */
void turns_close(struct turns *turns);

#endif
