/* All the routes of the daemon: those of a job, and those that need the daemon itself. */
#ifndef HTTP_ROUTES_DAEMON_DAEMON_ROUTES_H
#define HTTP_ROUTES_DAEMON_DAEMON_ROUTES_H

#include "daemon/http/routes/routes.h"

/* NULL if there is none. */
const struct route *daemon_routes_find(struct piece path);

/* Fills the reply with an error that lists them. */
void daemon_routes_refuse(struct piece path, struct reply *reply);

#endif
