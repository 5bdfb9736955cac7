/* prmon's table and JSON summary. Both are whole after every sample, so a kill leaves them usable.
 */
#ifndef CLI_OBSERVE_PRMON_H
#define CLI_OBSERVE_PRMON_H

#include <limits.h>
#include <sys/types.h>

#include "cli/export/prmon_text.h"

struct prmon {
    const char *prefix;
    int folder, table;
    char name[NAME_MAX + 1];
    off_t table_size;
    int64_t interval_ns, row_ns;
    struct prmon_values values;
    cJSON *hardware;
    bool is_open, failed;
};

/* With a NULL `prefix` nothing is written. The first failure, here or later, gets a complaint. */
void prmon_open(struct prmon *prmon, const char *prefix, int64_t start_ns, int64_t interval_ns);

/* `peak_rss_kb` may have been reached between samples. */
void prmon_add(struct prmon *prmon, const struct sample *sample, int64_t peak_rss_kb, bool last);

#endif
