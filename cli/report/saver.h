/* Keeps the report of --output. A thread of its own asks the daemon and writes the file, so neither
 * can hold up the measuring. Every call accepts NULL. */
#ifndef CLI_REPORT_SAVER_H
#define CLI_REPORT_SAVER_H

#include <stdbool.h>
#include <sys/types.h>

#include "proto/frames/frame.h"

struct saver;

/* `pattern` may hold %h and %r, and `socket` is the daemon's, or NULL. On failure it says why, and
 * returns NULL. */
struct saver *saver_start(const char *pattern, const char *socket, pid_t root,
                          const uint8_t id[FRAME_ID_BYTES]);

/* Asks for a save, and says once if an earlier one failed. Unless it is urgent, it is left out
 * while saving has used up its share of CPU time, or it is another run's turn. */
void saver_nudge(struct saver *saver, bool urgent);

/* Saves once more, waiting a few seconds at most, and lets go of the saver. `wait_status` is the
 * root's, or negative. Returns whether that save was made, or left to a run that goes on. */
bool saver_finish(struct saver *saver, int wait_status);

#endif
