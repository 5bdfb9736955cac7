/* libmicrohttpd, of any version that CMake accepts. */
#ifndef HTTP_SERVER_MICROHTTPD_H
#define HTTP_SERVER_MICROHTTPD_H

#include <microhttpd.h>

/* MHD_YES or MHD_NO: an int until 0.9.71, and an enum since. */
typedef __typeof__(MHD_run(NULL)) http_result;

#endif
