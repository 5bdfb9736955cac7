/* Lines for standard error, which under systemd is the journal. */
#ifndef DAEMON_LOG_H
#define DAEMON_LOG_H

#include <syslog.h>

/* `priority` is LOG_ERR, LOG_WARNING or LOG_INFO. Control characters in the result are replaced,
 * so a client's text cannot forge a line. */
void log_line(int priority, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
