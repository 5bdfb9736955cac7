/* Explanations on standard error, only under MILLIMON_LOG=1. */
#ifndef CLIENT_HOST_LOG_H
#define CLIENT_HOST_LOG_H

#include <stdbool.h>

void log_enable(bool enabled);

/* Writes one line. An `error` other than 0 is a negative errno, and its meaning is appended. */
__attribute__((format(printf, 2, 3))) void log_line(int error, const char *format, ...);

#endif
