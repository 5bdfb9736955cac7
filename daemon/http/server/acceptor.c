#include "daemon/http/server/acceptor.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    ACCEPTS_PER_TURN = 64,
    REST_MS = 250, /* how long a refusal lingers, and accepting pauses after a failure */
};

static void on_readable(uv_poll_t *poll, int status, int events);

/* Unread input would turn the close into a reset, which may overtake the refusal. */
static void close_gently(int fd)
{
    char discarded[4096];
    (void)recv(fd, discarded, sizeof discarded, MSG_DONTWAIT);
    close(fd);
}

static void close_lingering(struct acceptor *acceptor)
{
    while (acceptor->lingering_count > 0)
        close_gently(acceptor->lingering[--acceptor->lingering_count]);
}

static void restore_spare(struct acceptor *acceptor)
{
    if (acceptor->spare_fd < 0)
        acceptor->spare_fd = eventfd(0, EFD_CLOEXEC);
}

static void on_rested(uv_timer_t *timer)
{
    struct acceptor *acceptor = timer->data;
    close_lingering(acceptor);
    restore_spare(acceptor);
    uv_poll_start(&acceptor->poll, UV_READABLE, on_readable);
}

static void send_refusal(struct acceptor *acceptor, int fd)
{
    static const char body[] =
        "{\"error\":\"too many connections; close some or try again later\"}\n";
    ++*acceptor->options.refused;
    if (!acceptor->options.encrypted) {
        char text[512];
        int size = snprintf(text, sizeof text,
                            "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\n"
                            "Retry-After: 1\r\nCache-Control: no-store\r\n"
                            "X-Content-Type-Options: nosniff\r\n"
                            "Content-Type: application/json\r\nContent-Length: %zu\r\n\r\n%s",
                            sizeof body - 1, body);
        (void)send(fd, text, (size_t)size, MSG_NOSIGNAL | MSG_DONTWAIT);
    }
    shutdown(fd, SHUT_WR);
}

static void refuse(struct acceptor *acceptor, int fd)
{
    send_refusal(acceptor, fd);
    if (acceptor->lingering_count == ACCEPTOR_LINGERING_MAX)
        close_lingering(acceptor);
    acceptor->lingering[acceptor->lingering_count++] = fd;
    uv_timer_start(&acceptor->rest, on_rested, REST_MS, 0);
}

static int refuse_with_spare(struct acceptor *acceptor)
{
    if (acceptor->spare_fd < 0)
        return -EMFILE;
    close(acceptor->spare_fd);
    acceptor->spare_fd = -1;
    int fd = accept4(acceptor->options.fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    int error = fd < 0 ? -errno : 0;
    if (fd >= 0) {
        send_refusal(acceptor, fd);
        close_gently(fd);
    }
    restore_spare(acceptor);
    return error;
}

static int accept_one(struct acceptor *acceptor)
{
    struct sockaddr_storage storage;
    struct sockaddr *address = (struct sockaddr *)&storage;
    socklen_t size = sizeof storage;
    int fd = accept4(acceptor->options.fd, address, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0)
        return errno == EMFILE || errno == ENFILE ? refuse_with_spare(acceptor) : -errno;
    if (!acceptor->options.admit(acceptor->options.context, fd, address, size))
        refuse(acceptor, fd);
    return 0;
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    (void)events;
    struct acceptor *acceptor = poll->data;
    int error = status;
    restore_spare(acceptor);
    for (unsigned i = 0; i < ACCEPTS_PER_TURN && error == 0; i++)
        error = accept_one(acceptor);
    if (error == 0 || error == -EAGAIN || error == -EINTR || error == -ECONNABORTED)
        return;
    /* The socket stays readable, so trying again at once would spin. */
    uv_poll_stop(poll);
    uv_timer_start(&acceptor->rest, on_rested, REST_MS, 0);
}

void acceptor_start(struct acceptor *acceptor, uv_loop_t *loop,
                    const struct acceptor_options *options)
{
    *acceptor = (struct acceptor){.options = *options, .spare_fd = -1};
    uv_poll_init(loop, &acceptor->poll, options->fd);
    uv_timer_init(loop, &acceptor->rest);
    acceptor->poll.data = acceptor->rest.data = acceptor;
    restore_spare(acceptor);
    uv_poll_start(&acceptor->poll, UV_READABLE, on_readable);
}

void acceptor_stop(struct acceptor *acceptor)
{
    uv_close((uv_handle_t *)&acceptor->poll, NULL);
    uv_close((uv_handle_t *)&acceptor->rest, NULL);
    close_lingering(acceptor);
    if (acceptor->spare_fd >= 0)
        close(acceptor->spare_fd);
    close(acceptor->options.fd);
}
