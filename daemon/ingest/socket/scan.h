/* The round of all clients. Each lies in memory of its own that has left the cache since the last
 * round, so the work is to have the right lines on their way before they are needed. */
#ifndef INGEST_SOCKET_SCAN_H
#define INGEST_SOCKET_SCAN_H

#include "daemon/ingest/socket/client.h"

/* Visits every client; with `ask`, also asks the kernel whether its process lives. */
void scan_clients(struct clients *set, int64_t now_ns, bool ask);

#endif
