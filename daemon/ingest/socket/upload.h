/* The frames of a benchmark result, gathered until the whole can be stored. */
#ifndef INGEST_SOCKET_UPLOAD_H
#define INGEST_SOCKET_UPLOAD_H

#include "daemon/ingest/socket/connection.h"
#include "daemon/store/store.h"

/* Takes the part that the decoder has just read. May close the connection. */
void upload_take_part(struct store *store, struct connection *connection);

/* For a connection that closes. A result that is whole is still stored. */
void upload_abandon(struct connection *connection);

#endif
