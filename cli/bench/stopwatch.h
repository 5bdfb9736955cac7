/* What millimon and its stopwatch agree on.
 *
 *     millimon-stopwatch TIMEOUT_NS PROGRAM [ARGUMENT]...
 *
 * runs the program, ends whatever that left behind, and writes a reading to STOPWATCH_FD, a
 * socket. A TIMEOUT_NS of 0 is none. When the other end shuts down or dies, it stops the program.
 *
 * It is a program of its own because Linux counts what a process held before its exec towards its
 * peak memory: a command that millimon forked could never look smaller than millimon. */
#ifndef CLI_BENCH_STOPWATCH_H
#define CLI_BENCH_STOPWATCH_H

#define STOPWATCH_NAME "millimon-stopwatch"

/* Variables that start with this reach the program without it. So an LD_PRELOAD that is meant for
 * the program stays out of the stopwatch. */
#define STOPWATCH_PASS_PREFIX "MILLIMON_PASS_"

enum { STOPWATCH_FD = 3 };

enum stopwatch_end { STOPWATCH_EXITED, STOPWATCH_TIMED_OUT, STOPWATCH_STOPPED };

struct reading {
    enum stopwatch_end end;
    int wait_status;
    double wall_s;      /* until the program's own exit */
    double cpu_s;       /* of all its descendants too */
    double peak_rss_kb; /* of the largest among them */
};

#endif
