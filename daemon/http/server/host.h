#ifndef HTTP_SERVER_HOST_H
#define HTTP_SERVER_HOST_H

#include <stdbool.h>

/* Whether a Host header is localhost or a loopback address, with or without a port. */
bool host_is_loopback(const char *header);

#endif
