/* prmon's table and JSON summary. Both are whole after every sample, so a kill leaves them usable.
 */
#ifndef CLI_OBSERVE_PRMON_H
#define CLI_OBSERVE_PRMON_H

#include <limits.h>
#include <sys/types.h>

#include "cli/export/prmon_text.h"

struct prmon {
    int folder, table; /* table -1: nothing is written */
    char name[NAME_MAX + 1];
    off_t table_size;
    int64_t interval_ns, row_ns;
    struct prmon_values values;
    cJSON *hardware;
    int error; /* the first negative errno */
};

/* `prefix` may be NULL. Returns 0 or a negative errno; the other calls are harmless either way. */
int prmon_open(struct prmon *prmon, const char *prefix, int64_t start_ns, int64_t interval_ns);
void prmon_close(struct prmon *prmon);

void prmon_add(struct prmon *prmon, const struct sample *sample, bool last);
void prmon_raise_rss(struct prmon *prmon, int64_t rss_kb);

#endif
