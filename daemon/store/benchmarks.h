/* Benchmark results live on disk only. Each is written in a transaction of its own. */
#ifndef STORE_BENCHMARKS_H
#define STORE_BENCHMARKS_H

#include "daemon/model/format/benchmark.h"
#include "daemon/model/jobs/view.h"

struct store;

/* Commits a whole, checked result, and removes its user's oldest to make room. It calls back once,
 * later, and the result must stay until then. */
void store_add_benchmark(struct store *store, const struct benchmark *benchmark,
                         benchmark_stored *callback, void *context);

/* As with jobs, results match if they have everything that is set. */
struct benchmark_selector {
    const char *suite, *host, *label, *user;
    struct view view;
    uint64_t before; /* ids are below this, which is at most INT64_MAX */
    size_t limit;    /* at least 1 */
};

/* Newest first. Large results make a page shorter than its limit, but never empty. */
struct benchmark_page {
    const struct benchmark *results;
    size_t count;
    bool more;
};

/* Gets a page that is valid during the call only; or -EIO. */
typedef void store_benchmarks_callback(void *context, int error, const struct benchmark_page *page);

/* Calls back once, later. The selector's texts must stay until then. */
void store_list_benchmarks(struct store *store, const struct benchmark_selector *selector,
                           store_benchmarks_callback *callback, void *context);

#endif
