/* One line on standard error, if that is a terminal. It is drawn between steps, so that nothing
 * of millimon's wakes up while a command is being timed. */
#ifndef CLI_BENCH_PROGRESS_H
#define CLI_BENCH_PROGRESS_H

/* `left_s` is NAN while it is unknown. */
void progress_show(int done, int total, double left_s, const char *step, const char *instance,
                   const char *variant);
void progress_clear(void);

#endif
