/* What the daemon turned away or lost, and the limits that make it. /status shows both tables. */
#ifndef MODEL_JOBS_COUNTERS_H
#define MODEL_JOBS_COUNTERS_H

#include <stdint.h>

#define COUNTERS(X)                                                                                \
    X(frames_malformed, "Frames that broke the protocol")                                          \
    X(frames_cut, "Frames cut short by a closed connection")                                       \
    X(frames_unknown, "Frames of an unknown type, skipped")                                        \
    X(frames_oversized, "Frames past the size limit")                                              \
    X(frames_dropped, "Frames that a full journal dropped")                                        \
    X(events_dropped, "Events lost before they could be kept")                                     \
    X(events_thinned, "Events kept only in their summaries")                                       \
    X(versions_refused, "Clients with a newer protocol")                                           \
    X(segments_refused, "Shared memory that was unsealed or of the wrong size or layout")          \
    X(boards_invalid, "Processes whose shared memory stopped making sense")                        \
    X(boards_overrun, "Stretches of a thread's time that kept their sum but not their detail")     \
    X(calls_refused, "Names, threads and calls that the library turned away")                      \
    X(names_refused, "Names past a limit")                                                         \
    X(shares_refused, "Pairs of a thread and a region that are kept only in their process's sum")  \
    X(samples_truncated, "Sampled stacks that met a full tree")                                    \
    X(memos_refused, "Memoization reports past a limit")                                           \
    X(notes_dropped, "Old phases and marks that left a job's timeline")                            \
    X(processes_folded, "Ended processes summed into one entry of their job")                      \
    X(processes_refused, "Processes past a limit")                                                 \
    X(connections_refused, "Client connections past a limit")                                      \
    X(http_connections_refused, "HTTP connections past a limit")                                   \
    X(http_replies_refused, "Replies past the size limit")                                         \
    X(http_requests_denied, "Requests without the right token or host")                            \
    X(ccs_requests_refused, "CCS requests that were unknown, cut short, late or past a limit")     \
    X(tallies_dropped, "Ended jobs whose final values left /metrics early")                        \
    X(store_errors, "Failed reads and commits")                                                    \
    X(benchmarks_refused, "Benchmark results that were cut short or past a limit")                 \
    X(benchmarks_expired, "Benchmark results removed for their age or their user's limit")         \
    X(jobs_lost, "Ended jobs given up while the disk was failing")                                 \
    X(jobs_expired, "Ended jobs that retention removed")

/* Name, default, meaning. Each is a --max-* flag. */
#define LIMITS(X)                                                                                  \
    X(processes, 16384, "running processes, and client connections")                               \
    X(processes_per_user, 4096, "the same for one user")                                           \
    X(job_processes, 4096, "processes listed in a job; more ended ones are summed")                \
    X(events, 10000000, "events of a job that are kept in full")                                   \
    X(names_per_user, 1000000, "regions, threads and profile nodes in one user's running jobs")    \
    X(profile_nodes, 100000, "nodes in a job's tree of sampled stacks")                            \
    X(benchmark_mb_per_user, 32, "size of one user's benchmark results")                           \
    X(http_connections, 1024, "HTTP connections on each socket")                                   \
    X(reply_mb, 64, "size of a reply")                                                             \
    X(disk_mb, 2048, "size of the history")

#define COUNTER_FIELD(name, meaning) uint64_t name;
#define LIMIT_FIELD(name, initial, meaning) uint64_t name;
#define LIMIT_DEFAULT(name, initial, meaning) .name = (initial),

struct counters {
    COUNTERS(COUNTER_FIELD)
};

struct limits {
    LIMITS(LIMIT_FIELD)
};

#define LIMITS_DEFAULT ((struct limits){LIMITS(LIMIT_DEFAULT)})

#endif
