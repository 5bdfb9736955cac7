/* The round of all clients. */
#ifndef INGEST_SOCKET_SCAN_H
#define INGEST_SOCKET_SCAN_H

#include "daemon/ingest/socket/client.h"

/* Takes the exits, and then visits each client. */
void clients_scan(struct clients *set, int64_t now_ns, bool ask);

#endif
