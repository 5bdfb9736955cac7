/* Hands a comparison to the daemon, which keeps it for /benchmarks. */
#ifndef CLI_BENCH_PUBLISH_H
#define CLI_BENCH_PUBLISH_H

#include <cJSON.h>

/* `result` is what --json prints. Returns 0 once the daemon on `socket` has stored it, or a
 * negative errno after saying why on standard error. */
int publish_result(const char *socket, const cJSON *result);

#endif
