/* static_http BYTES: the least that libmicrohttpd can do. One thread answers every request on
 * loopback with the same prepared response. Prints its port, and runs until standard input ends. */
#include <arpa/inet.h>
#include <microhttpd.h>
#include <stdio.h>
#include <stdlib.h>

/* As in millimond. The default is twice this, and is cleared after each request. */
enum { CONNECTION_BYTES = 16384 };

static enum MHD_Result on_request(void *response, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *upload, size_t *upload_size, void **slot)
{
    (void)path;
    (void)method;
    (void)version;
    (void)upload;
    *upload_size = 0;
    if (*slot)
        return MHD_queue_response(connection, MHD_HTTP_OK, response);
    *slot = response; /* an answer on the first call would end keep-alive */
    return MHD_YES;
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: bench_static_http BYTES\n", stderr);
        return 2;
    }
    size_t size = strtoul(argv[1], NULL, 10);
    struct MHD_Response *response =
        MHD_create_response_from_buffer(size, calloc(size, 1), MHD_RESPMEM_MUST_FREE);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct MHD_Daemon *daemon = MHD_start_daemon(
        MHD_USE_EPOLL_INTERNAL_THREAD, 0, NULL, NULL, on_request, response, MHD_OPTION_SOCK_ADDR,
        &address, MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_BYTES, MHD_OPTION_END);
    if (!response || !daemon) {
        fputs("bench_static_http: cannot start\n", stderr);
        return 1;
    }
    printf("%u\n", MHD_get_daemon_info(daemon, MHD_DAEMON_INFO_BIND_PORT)->port);
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    MHD_stop_daemon(daemon);
    return 0;
}
