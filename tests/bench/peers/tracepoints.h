/* LTTng includes this file several times, with different meanings for its macros. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER bench
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "tests/bench/peers/tracepoints.h"

#if !defined(BENCH_TRACEPOINTS_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define BENCH_TRACEPOINTS_H

#include <lttng/tracepoint.h>

LTTNG_UST_TRACEPOINT_EVENT(bench, begin, LTTNG_UST_TP_ARGS(uint32_t, region),
                           LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(uint32_t, region, region)))
LTTNG_UST_TRACEPOINT_EVENT(bench, end, LTTNG_UST_TP_ARGS(uint32_t, region),
                           LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(uint32_t, region, region)))

#endif

#include <lttng/tracepoint-event.h>
