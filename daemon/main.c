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
#include "daemon/model/jobs/lifecycle.h"
#include "daemon/service.h"
#include "daemon/timeline.h"

struct daemon {
    struct options options;
    char *token, *tls_cert, *tls_key;
    struct listeners listeners;
    char url[sizeof "https://" + LISTENERS_ADDRESS_BYTES];
    struct timeline timeline;

    uv_loop_t loop;
    int signal_fd;
    uv_poll_t signals;
    uv_timer_t watchdog, idle;
    uv_check_t after_events;

    struct model *model;
    struct store *store;
    struct ingest ingest;
    struct http http;
    struct ccs *ccs; /* may be NULL */
};

static void on_advanced(void *http)
{
    http_wake(http);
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
    http_rest(&daemon->http);
    scrape_shrink(daemon->model, timeline_now_ms(daemon->model));
    malloc_trim(0);
}

static void stop(struct daemon *daemon)
{
    sd_notify(0, "STOPPING=1");
    listeners_unlink(&daemon->listeners);
    http_stop(&daemon->http);
    if (daemon->ccs)
        ccs_stop(daemon->ccs);
    ingest_stop(&daemon->ingest);
    store_stop(daemon->store);
    uv_close((uv_handle_t *)&daemon->signals, NULL);
    uv_close((uv_handle_t *)&daemon->watchdog, NULL);
    uv_close((uv_handle_t *)&daemon->idle, NULL);
    uv_close((uv_handle_t *)&daemon->after_events, NULL);
}

static void on_signal(uv_poll_t *handle, int status, int events)
{
    (void)status, (void)events;
    stop(handle->data);
}

static void on_watchdog(uv_timer_t *timer)
{
    (void)timer;
    sd_notify(0, "WATCHDOG=1");
}

static void on_idle(uv_timer_t *timer)
{
    stop(timer->data);
}

static void on_after_events(uv_check_t *check)
{
    struct daemon *daemon = check->data;
    if (!daemon->model->running) {
        timeline_catch_up(&daemon->timeline);
        daemon->model->offset_ms = daemon->timeline.offset_ms;
    }
    if (daemon->options.exit_when_idle == 0)
        return;
    if (daemon->model->running || daemon->ingest.connections.count > 0 ||
        daemon->http.connection_count > 0 || (daemon->ccs && ccs_connections(daemon->ccs) > 0))
        uv_timer_stop(&daemon->idle);
    else if (!uv_is_active((uv_handle_t *)&daemon->idle))
        uv_timer_start(&daemon->idle, on_idle, daemon->options.exit_when_idle * 1000, 0);
}

static void start_handles(struct daemon *daemon)
{
    uv_update_time(&daemon->loop); /* opening the history can take longer than a timer runs */
    uv_poll_init(&daemon->loop, &daemon->signals, daemon->signal_fd);
    uv_timer_init(&daemon->loop, &daemon->watchdog);
    uv_timer_init(&daemon->loop, &daemon->idle);
    uv_check_init(&daemon->loop, &daemon->after_events);
    daemon->signals.data = daemon->idle.data = daemon->after_events.data = daemon;
    uv_poll_start(&daemon->signals, UV_READABLE, on_signal);
    uv_check_start(&daemon->after_events, on_after_events);
    uint64_t limit_us = 0;
    if (sd_watchdog_enabled(0, &limit_us) > 0)
        uv_timer_start(&daemon->watchdog, on_watchdog, limit_us / 3000 + 1, limit_us / 3000 + 1);
}

static bool start_ccs(struct daemon *daemon)
{
    int fd = daemon->listeners.ccs_fd;
    int error = fd < 0 ? 0 : ccs_start(&daemon->loop, daemon->model, fd, &daemon->ccs);
    return !error || log_failure("cannot serve CCS: %s", strerror(-error));
}

static bool start_serving(struct daemon *daemon)
{
    const struct listeners *listeners = &daemon->listeners;
    bool same_boot = timeline_resume(&daemon->timeline);
    daemon->model->offset_ms = daemon->timeline.offset_ms;
    daemon->ingest.clients = (struct clients){&daemon->loop, daemon->model, daemon->store,
                                              on_advanced, .context = &daemon->http};
    if (!ingest_start(&daemon->ingest, listeners->ingest.fd, same_boot)) {
        store_stop(daemon->store);
        return false;
    }
    store_start(daemon->store);
    start_handles(daemon);

    snprintf(daemon->url, sizeof daemon->url, "%s://%s", daemon->tls_cert ? "https" : "http",
             listeners->address);
    daemon->http = (struct http){
        &daemon->loop,
        daemon->model,
        daemon->store,
        daemon->url,
        daemon->tls_cert,
        daemon->tls_key,
        .access = {.token = daemon->token, .cors_origin = daemon->options.cors_origin}};
    if (!http_start(&daemon->http, listeners->tcp_fd, listeners->http.fd) || !start_ccs(daemon)) {
        stop(daemon);
        return false;
    }
    printf("listening on %s\n", daemon->url);
    if (daemon->ccs)
        printf("CCS on %s\n", daemon->listeners.ccs_address);
    fflush(stdout);
    sd_notify(0, "READY=1");
    on_after_events(&daemon->after_events);
    return true;
}

/* They stay blocked to the end, so neither an early nor a second one can cut a commit short.
 * Closing a uv_signal_t would bring back the default action. No thread may exist yet. */
static bool catch_signals(struct daemon *daemon)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    daemon->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);
    return daemon->signal_fd >= 0 || log_failure("cannot wait for signals: %s", strerror(errno));
}

static bool run(struct daemon *daemon, const char *host)
{
    char folder[PATH_MAX];
    if (!catch_signals(daemon) || !files_claim_state(daemon->options.state_dir, host, folder) ||
        !listeners_open(&daemon->listeners, &daemon->options))
        return false;
    struct store_options options = {
        .folder = folder,
        .retain_days = daemon->options.retain_days,
        .timeline = &daemon->timeline,
        .context = daemon,
        .commit_began = on_commit_began,
        .commit_ended = on_commit_ended,
        .rested = on_rested,
    };
    daemon->store = store_open(&daemon->loop, daemon->model, &options);
    if (!daemon->store)
        return false;
    bool served = start_serving(daemon);
    uv_run(&daemon->loop, UV_RUN_DEFAULT);
    http_free(&daemon->http);
    ingest_free(&daemon->ingest);
    return store_close(daemon->store) == 0 && served;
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
}

int main(int argc, char **argv)
{
    struct daemon daemon = {0};
    int status = options_parse(&daemon.options, argc, argv);
    if (status != OPTIONS_RUN)
        return status;
    prepare_process();
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    daemon.model = model_create(&daemon.options.limits, host);
    uv_loop_init(&daemon.loop);

    bool good = files_read_token(daemon.options.token_file, &daemon.token) &&
                files_read_text(daemon.options.tls_cert, &daemon.tls_cert) &&
                files_read_text(daemon.options.tls_key, &daemon.tls_key) && run(&daemon, host);

    listeners_unlink(&daemon.listeners);
    uv_loop_close(&daemon.loop);
    model_destroy(daemon.model);
    free(daemon.token);
    free(daemon.tls_cert);
    free(daemon.tls_key);
    return good ? EXIT_SUCCESS : EXIT_FAILURE;
}
