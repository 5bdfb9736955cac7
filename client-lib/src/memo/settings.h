/* A memoization profile's options, checked and copied. */
#ifndef CLIENT_MEMO_SETTINGS_H
#define CLIENT_MEMO_SETTINGS_H

#include <limits.h>

#include "client-lib/include/millimon.h"
#include "client-lib/src/host/names.h"
#include "client-lib/src/memo/table.h"

enum { MEMO_DEFAULT_MAX_DISTINCT = 1 << 18, MEMO_CALL_SITES_BYTES = 65536 };

struct memo_settings {
    struct memo_shape shape;
    uint32_t sampling, sampling_one_in;
    uint32_t cull_ppb, approximation_bits, max_distinct;
    uint64_t period_calls;
    struct name name, signature;
    char path[PATH_MAX]; /* absolute; empty: no files */
    uint32_t call_site_count;
    char call_sites[MEMO_CALL_SITES_BYTES]; /* one after another, each with its terminator */
};

/* `settings` starts zeroed. Returns 0, or a negative errno as millimon_memo_create does. */
int memo_settings_load(struct memo_settings *settings, const millimon_memo_options *options);

#endif
