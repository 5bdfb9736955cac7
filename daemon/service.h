/* What systemd expects of a service. Without libsystemd, or outside it, all of this does nothing.
 */
#ifndef DAEMON_SERVICE_H
#define DAEMON_SERVICE_H

#include <stdint.h>

enum { SERVICE_FIRST_SOCKET = 3 };

/* How many sockets were passed. */
int service_socket_count(void);

/* Sends "READY=1", "STOPPING=1" or "WATCHDOG=1". */
void service_notify(const char *state);

/* How often to send "WATCHDOG=1"; 0: never. */
uint64_t service_watchdog_ms(void);

#endif
