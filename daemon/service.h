/* What systemd expects of a service. Without libsystemd, as outside systemd, this does nothing. */
#ifndef DAEMON_SERVICE_H
#define DAEMON_SERVICE_H

#ifdef HAVE_SYSTEMD
#include <systemd/sd-daemon.h>
#else
#define SD_LISTEN_FDS_START 3
#define sd_listen_fds(unset) 0
#define sd_notify(unset, state) (void)(state)
#define sd_watchdog_enabled(unset, limit_us) 0
#endif

#endif
