/* MemoiProf's files: PATH, PATH.index and PATH.partN. It takes no lock. */
#ifndef CLIENT_MEMO_FILES_H
#define CLIENT_MEMO_FILES_H

#include "client-lib/src/memo/settings.h"
#include "client-lib/src/memo/writer.h"

struct memo_files {
    const struct memo_settings *settings;
    char uuid[37];
    char process_suffix[16];
    uint64_t parts;
    int error; /* the first failure */
    char path[PATH_MAX];
    struct memo_writer writer;
};

/* `seed` makes the UUID. A `child` other than 0 is a pid, and its files are PATH.PID and so on. */
void memo_files_init(struct memo_files *files, const struct memo_settings *settings, uint64_t seed,
                     pid_t child);

/* These do nothing if the settings have no path, and leave a failure in `files->error`. */
void memo_files_write_part(struct memo_files *files, const struct memo_table *table);
void memo_files_write_report(struct memo_files *files, const struct memo_table *table);

#endif
