/* Gathers the frames of a benchmark result, has the whole stored, and tells the client. */
#ifndef INGEST_SOCKET_UPLOADS_H
#define INGEST_SOCKET_UPLOADS_H

#include "daemon/ingest/socket/connection.h"
#include "daemon/ingest/socket/hooks.h"

/* Takes the decoder's part of a benchmark result. May close the connection. */
void upload_take_part(struct connection *connection, const struct ingest_hooks *hooks);
/* Its connection has closed. A result that is whole is still stored. */
void upload_detach(struct upload *upload);

#endif
