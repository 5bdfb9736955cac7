/* Lines for standard error, which under systemd is the journal. */
#ifndef DAEMON_LOG_H
#define DAEMON_LOG_H

#include <stdlib.h>
#include <syslog.h>

/* `priority` is LOG_ERR, LOG_WARNING or LOG_INFO. Control characters in the result are replaced,
 * so a client's text cannot forge a line. */
void log_line(int priority, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Logs an error and ends the process: for what keeps the daemon from starting. */
#define log_exit(status, ...) (log_line(LOG_ERR, __VA_ARGS__), exit(status))
#define log_fatal(...) log_exit(EXIT_FAILURE, __VA_ARGS__)

#endif
