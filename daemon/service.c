#include "daemon/service.h"

#ifdef HAVE_SYSTEMD

#include <systemd/sd-daemon.h>

int service_socket_count(void)
{
    return sd_listen_fds(1);
}

void service_notify(const char *state)
{
    sd_notify(0, state);
}

uint64_t service_watchdog_ms(void)
{
    uint64_t limit_us = 0;
    return sd_watchdog_enabled(0, &limit_us) > 0 ? limit_us / 3000 + 1 : 0;
}

#else

int service_socket_count(void)
{
    return 0;
}

void service_notify(const char *state)
{
    (void)state;
}

uint64_t service_watchdog_ms(void)
{
    return 0;
}

#endif
