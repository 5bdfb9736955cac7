/* Keeps the report of --output. A thread of its own asks the daemon and writes the file, so neither
 * can hold up the measuring. Every call accepts NULL. */
#ifndef CLI_REPORT_SAVER_H
#define CLI_REPORT_SAVER_H

#include <stdbool.h>
#include <sys/types.h>

#include "proto/frames/frame.h"

struct saver;

/* `pattern` may hold %h and %r, and `socket` is the daemon's. On failure it says why, and
 * returns NULL. */
struct saver *saver_start(const char *pattern, int64_t interval_ms, const char *socket, pid_t root,
                          const uint8_t id[FRAME_ID_BYTES]);

/* Asks for a save, and says once if an earlier one failed. Unless it is urgent, it is left out
 * while saving has used up its share of CPU time, or it is another run's turn. */
void saver_nudge(struct saver *saver, bool urgent);

/* The daemon is now to be found there. */
void saver_move(struct saver *saver, const char *socket);

/* Saves once more, or leaves that to a run that goes on, and waits a few seconds at most. Returns 0
 * or a negative errno. After -ENOTCONN, which is the daemon's failure, it may be called again. */
int saver_save_last(struct saver *saver, bool has_failed);

/* After that, says so if the report is missing or not whole; `doubt` is the caller's reason to
 * think so, or NULL. Returns whether the last save was made. */
bool saver_finish(struct saver *saver, const char *doubt);

#endif
