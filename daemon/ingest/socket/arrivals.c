/* When connections are read. Waking for one costs more than reading it, so while there are many the
 * daemon looks at them all only every few milliseconds. An epoll set of their own makes that one
 * call. A burst is likewise left to fill its socket. */
#include <errno.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "daemon/ingest/socket/internal.h"

enum { CROWD_NAP_MS = 10, BURST_NAP_MS = 1, ARRIVALS_PER_TURN = 128 };

static void on_ready(uv_poll_t *poll, int status, int events);
static void on_nap_over(uv_timer_t *timer);

static void take_turn(struct ingest *ingest)
{
    struct epoll_event ready[ARRIVALS_PER_TURN];
    int count = epoll_wait(ingest->arrivals.epoll_fd, ready, ARRIVALS_PER_TURN, 0);
    enum flow flow = count == ARRIVALS_PER_TURN ? FLOW_WAITING : FLOW_TRICKLE;
    for (int i = 0; i < count; i++)
        __builtin_prefetch(ready[i].data.ptr);
    for (int i = 0; i < count; i++) {
        enum flow own = connection_serve(ready[i].data.ptr);
        flow = own > flow ? own : flow;
    }
    connections_bury(ingest);
    if (count > 0)
        ingest->hooks.changed(ingest->hooks.context, false);

    if (flow == FLOW_BURST || (flow == FLOW_TRICKLE && count > 0 && ingest_is_crowded(ingest))) {
        uv_poll_stop(&ingest->arrivals.poll);
        uv_timer_start(&ingest->arrivals.nap, on_nap_over,
                       flow == FLOW_BURST ? BURST_NAP_MS : CROWD_NAP_MS, 0);
    } else if (!uv_is_active((uv_handle_t *)&ingest->arrivals.poll)) {
        uv_poll_start(&ingest->arrivals.poll, UV_READABLE, on_ready);
    }
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    take_turn(poll->data);
}

static void on_nap_over(uv_timer_t *timer)
{
    take_turn(timer->data);
}

int arrivals_start(struct ingest *ingest)
{
    struct arrivals *arrivals = &ingest->arrivals;
    arrivals->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (arrivals->epoll_fd < 0)
        return -errno;
    uv_poll_init(ingest->loop, &arrivals->poll, arrivals->epoll_fd);
    uv_timer_init(ingest->loop, &arrivals->nap);
    arrivals->poll.data = arrivals->nap.data = ingest;
    ingest->busy += 2;
    uv_poll_start(&arrivals->poll, UV_READABLE, on_ready);
    return 0;
}

void arrivals_stop(struct ingest *ingest, uv_close_cb on_closed)
{
    uv_close((uv_handle_t *)&ingest->arrivals.poll, on_closed);
    uv_close((uv_handle_t *)&ingest->arrivals.nap, on_closed);
    close(ingest->arrivals.epoll_fd);
}

int arrivals_watch(struct connection *connection)
{
    struct epoll_event event = {EPOLLIN, {.ptr = connection}};
    return epoll_ctl(connection->ingest->arrivals.epoll_fd, EPOLL_CTL_ADD, connection->fd,
                     &event) == 0
               ? 0
               : -errno;
}

void arrivals_forget(struct connection *connection)
{
    epoll_ctl(connection->ingest->arrivals.epoll_fd, EPOLL_CTL_DEL, connection->fd, NULL);
}
