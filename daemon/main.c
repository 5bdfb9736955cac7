/* millimond: wires ingest, model, store, HTTP and CCS to one event loop. */
#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/ccs/ccs.h"
#include "daemon/files.h"
#include "daemon/http/server/http.h"
#include "daemon/ingest/socket/ingest.h"
#include "daemon/listeners.h"
#include "daemon/log.h"
#include "daemon/model/findings/scrape.h"
#include "daemon/model/jobs/joining/lifecycle.h"
#include "daemon/service.h"
#include "daemon/socket_watch.h"
#include "daemon/timeline.h"

enum { IDLE_RETRY_MS = 100 };

struct daemon {
    struct options options;
    struct listeners listeners;
    struct lock state;
    char url[sizeof "https://" + LISTENERS_ADDRESS_BYTES];
    struct timeline timeline;

    uv_loop_t loop;
    uv_poll_t signals;
    bool signalled;
    uv_timer_t watchdog, idle;
    struct socket_watch socket_watch;
    uv_check_t after_events;

    struct model *model;
    struct store *store;
    struct ingest ingest;
    struct http http;
    struct ccs ccs;
};

static void sign_locks(const struct daemon *daemon)
{
    bool is_on_demand = daemon->options.exit_when_idle > 0;
    lock_sign(&daemon->state, is_on_demand, daemon->listeners.ingest.path);
    lock_sign(&daemon->listeners.lock, is_on_demand, daemon->state.stem);
}

static void on_advanced(void *http)
{
    requests_wake(http);
}

static const char *on_claim_folder(void *context)
{
    struct daemon *daemon = context;
    int fd = daemon->state.fd;
    if (!lock_take(&daemon->state))
        return daemon->state.error;
    if (daemon->state.fd != fd)
        sign_locks(daemon);
    return NULL;
}

static void on_commit_began(void *context, bool is_full)
{
    connections_commit_began(&((struct daemon *)context)->ingest.connections, is_full);
}

static void on_commit_ended(void *context)
{
    connections_commit_ended(&((struct daemon *)context)->ingest.connections);
}

static void on_rested(void *context)
{
    struct daemon *daemon = context;
    requests_forget_recent(&daemon->http);
    scrape_shrink(daemon->model, timeline_now_ms(daemon->model));
    malloc_trim(0);
}

/* Does nothing while another thread is at the database. Otherwise the loop never turns again, so
 * its handles, and the memory and connections behind them, are left to the end of the process. */
static void try_to_stop(struct daemon *daemon)
{
    if (store_is_working(daemon->store))
        return;
    sd_notify(0, "STOPPING=1");
    daemon->model->pace = NO_PACE;
    listeners_close(&daemon->listeners);
    ingest_stop(&daemon->ingest);
    store_stop(daemon->store);
    connections_acknowledge(&daemon->ingest.connections);
    exit(store_close(daemon->store) == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
}

static void on_signal(uv_poll_t *handle, int status, int events)
{
    (void)status, (void)events;
    ((struct daemon *)handle->data)->signalled = true;
    uv_poll_stop(handle);
}

static void on_watchdog(uv_timer_t *timer)
{
    (void)timer;
    sd_notify(0, "WATCHDOG=1");
}

static void on_idle(uv_timer_t *timer)
{
    try_to_stop(timer->data);
}

static void on_after_events(uv_check_t *check)
{
    struct daemon *daemon = check->data;
    if (daemon->signalled)
        try_to_stop(daemon);
    if (!daemon->model->running) {
        timeline_catch_up(&daemon->timeline);
        daemon->model->offset_ms = daemon->timeline.offset_ms;
    }
    if (daemon->options.exit_when_idle == 0)
        return;
    if (daemon->model->running || daemon->ingest.connections.count > 0 ||
        daemon->http.connection_count > 0 || daemon->ccs.caller_count > 0)
        uv_timer_stop(&daemon->idle);
    else if (!uv_is_active((uv_handle_t *)&daemon->idle))
        uv_timer_start(&daemon->idle, on_idle, daemon->options.exit_when_idle * 1000,
                       IDLE_RETRY_MS);
}

static void on_socket_deleted(void *context)
{
    struct daemon *daemon = context;
    if (store_is_working(daemon->store)) /* which may be at the locks */
        return;
    if (daemon->options.exit_when_idle > 0 && !daemon->model->running)
        try_to_stop(daemon); /* the next client starts another */
    listeners_open_unix(&daemon->listeners, &daemon->options);
    log_line(LOG_WARNING, "the socket was deleted; listening on %s", daemon->listeners.ingest.path);
    sign_locks(daemon);
    ingest_listen_anew(&daemon->ingest);
    http_listen_anew(&daemon->http);
}

static void start_handles(struct daemon *daemon)
{
    uv_timer_init(&daemon->loop, &daemon->watchdog);
    uv_timer_init(&daemon->loop, &daemon->idle);
    uv_check_init(&daemon->loop, &daemon->after_events);
    daemon->socket_watch =
        (struct socket_watch){&daemon->listeners, on_socket_deleted, .context = daemon};
    socket_watch_start(&daemon->socket_watch, &daemon->loop);
    daemon->signals.data = daemon->idle.data = daemon->after_events.data = daemon;
    uv_poll_start(&daemon->signals, UV_READABLE, on_signal);
    uv_check_start(&daemon->after_events, on_after_events);
    uint64_t limit_us = 0;
    if (sd_watchdog_enabled(0, &limit_us) > 0)
        uv_timer_start(&daemon->watchdog, on_watchdog, limit_us / 3000 + 1, limit_us / 3000 + 1);
}

static void start_http(struct daemon *daemon)
{
    const struct listeners *listeners = &daemon->listeners;
    struct http *http = &daemon->http;
    snprintf(daemon->url, sizeof daemon->url, "%s://%s", http->tls_cert ? "https" : "http",
             listeners->address);
    http->loop = &daemon->loop;
    http->model = daemon->model;
    http->url = daemon->url;
    http->access.cors_origin = daemon->options.cors_origin;
    http_start(http, listeners->tcp_fd, listeners->http.fd);
}

/* After the sockets, so that a bad address or certificate leaves the history alone. */
static void open_history(struct daemon *daemon)
{
    struct store_options options = {
        .folder = daemon->state.stem,
        .retain_days = daemon->options.retain_days,
        .has_token = daemon->options.token_file != NULL,
        .timeline = &daemon->timeline,
        .context = daemon,
        .claim_folder = on_claim_folder,
        .commit_began = on_commit_began,
        .commit_ended = on_commit_ended,
        .rested = on_rested,
    };
    daemon->store = daemon->http.store = store_open(&daemon->loop, daemon->model, &options);
    if (!daemon->store)
        exit(EXIT_FAILURE);
}

static void start_serving(struct daemon *daemon)
{
    bool same_boot = timeline_resume(&daemon->timeline);
    daemon->model->offset_ms = daemon->timeline.offset_ms;
    daemon->ingest.clients = (struct clients){&daemon->loop, daemon->model, daemon->store,
                                              on_advanced, .context = &daemon->http};
    ingest_start(&daemon->ingest, daemon->listeners.ingest.fd, same_boot);
    store_start(daemon->store);
    uv_update_time(&daemon->loop); /* opening the history can take longer than a timer runs */
    start_handles(daemon);
    daemon->model->pace = (struct pace){http_give_way, .context = &daemon->http};
    printf("listening on %s\n", daemon->url);
    if (daemon->options.ccs)
        printf("CCS on %s\n", daemon->listeners.ccs_address);
    fflush(stdout);
    sd_notify(0, "READY=1");
    on_after_events(&daemon->after_events);
}

/* They stay blocked to the end, so neither an early nor a second one can cut a commit short.
 * No thread may exist yet. */
static void catch_signals(struct daemon *daemon)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    int fd = signalfd(-1, &signals, SFD_CLOEXEC);
    if (fd < 0)
        log_fatal("cannot wait for signals: %s", strerror(errno));
    uv_poll_init(&daemon->loop, &daemon->signals, fd);
}

static void prepare_process(void)
{
    /* A closed reader or a file size limit is an error to handle, not a reason to die. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    umask(077);
    /* Each process takes two descriptors. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    /* Workers free what the loop allocates and the reverse; one arena can be trimmed as a whole. */
    mallopt(M_ARENA_MAX, 1);
    /* A reply is many small blocks and a large one, which would empty the fast bins each time. */
    mallopt(M_MXFAST, 0);
    /* glibc would raise these to 32 and 64 MB, and a large job's save would be copied as it grows.
     */
    mallopt(M_MMAP_THRESHOLD, 2 << 20);
    mallopt(M_TRIM_THRESHOLD, 4 << 20);
}

int main(int argc, char **argv)
{
    struct daemon daemon = {0};
    const struct options *options = &daemon.options;
    options_parse(&daemon.options, argc, argv);
    prepare_process();
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    daemon.model = model_create(&options->limits, host);
    uv_loop_init(&daemon.loop);
    if (options->token_file)
        files_read_token(options->token_file, &daemon.http.access.tokens.own);
    if (options->tls_cert) {
        files_read_text(options->tls_cert, &daemon.http.tls_cert);
        files_read_text(options->tls_key, &daemon.http.tls_key);
    }
    catch_signals(&daemon);

    daemon.state = LOCK_OF_STATE;
    files_state_folder(options->state_dir, host, daemon.state.stem);
    if (!lock_take(&daemon.state))
        log_fatal("%s", daemon.state.error);
    listeners_open(&daemon.listeners, options);
    start_http(&daemon);
    if (options->ccs)
        ccs_start(&daemon.ccs, &daemon.loop, daemon.model, daemon.listeners.ccs_fd);
    open_history(&daemon);
    sign_locks(&daemon);
    start_serving(&daemon);
    uv_run(&daemon.loop, UV_RUN_DEFAULT); /* until try_to_stop exits */
    abort();
}
