#include "cli/report/saver.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/client/job.h"
#include "cli/files/pattern.h"
#include "cli/report/saved.h"
#include "cli/terminal/complain.h"
#include "common/budget.h"
#include "common/clock.h"
#include "proto/sender/identity.h"

enum {
    CPU_PER_MILLE = 10,
    CPU_BURST_NS = 250000000,
    /* The frames travel on another socket, so a request could overtake them. */
    SETTLE_MS = 15,
    /* A daemon that is restarting, or has yet to hear of the job, is no failure. */
    DAEMON_GRACE_MS = 3000,
    REQUEST_MS = 3000,
    FINISH_S = 5,
};

struct keeper {
    /* The thread's. */
    struct api api;
    pid_t root;
    cJSON *document; /* the last that the daemon gave */
    struct budget budget;
    int64_t cost_ns, failing_since_ms;

    /* Constant. */
    char folder[PATH_MAX], name[NAME_MAX + 1];
    pthread_t thread;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    /* Under the lock. */
    bool wanted, urgent, last, done, kept, complained;
    int wait_status;
    char failure[1024]; /* the first */
};

static void note_failure(struct keeper *keeper, const char *cause)
{
    pthread_mutex_lock(&keeper->lock);
    if (!keeper->failure[0])
        snprintf(keeper->failure, sizeof keeper->failure, "%s", cause);
    pthread_mutex_unlock(&keeper->lock);
}

/* By pid each time, since a daemon that started afresh gives the job another id. */
static bool fetch(struct keeper *keeper)
{
    struct json_digits id;
    cJSON *document = NULL;
    int64_t now_ms = clock_read_ns(CLOCK_REALTIME) / NS_PER_MS;
    if (job_find(&keeper->api, "pid", format_figure("%d", keeper->root).text, &id) != 0 ||
        job_fetch(&keeper->api, id.text, &document) != 0)
        return false;
    saved_prepare(document, keeper->api.socket, now_ms);
    cJSON_Delete(keeper->document);
    keeper->document = document;
    keeper->failing_since_ms = 0;
    return true;
}

static bool store(struct keeper *keeper)
{
    int error = saved_write(keeper->folder, keeper->name, keeper->document);
    if (error)
        note_failure(keeper, strerror(-error));
    return !error;
}

static void save(struct keeper *keeper, bool urgent)
{
    int64_t taken_ns = urgent ? 0 : keeper->cost_ns;
    if (!budget_take(&keeper->budget, taken_ns, clock_now_ns()) && !urgent)
        return;
    clock_pause_ms(SETTLE_MS);
    int64_t before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    if (fetch(keeper))
        store(keeper);
    else if (!keeper->failing_since_ms)
        keeper->failing_since_ms = clock_now_ms();
    else if (clock_now_ms() - keeper->failing_since_ms > DAEMON_GRACE_MS)
        note_failure(keeper, keeper->api.error);
    keeper->cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
    budget_settle(&keeper->budget, keeper->cost_ns - taken_ns);
}

/* A batch system's SIGTERM ends the daemon along with the job, and then only this program knows how
 * the job ended. */
static bool save_last(struct keeper *keeper, int wait_status)
{
    if (fetch(keeper))
        return store(keeper);
    if (!keeper->document || wait_status < 0) {
        note_failure(keeper, keeper->api.error);
        return false;
    }
    saved_add_ending(keeper->document, keeper->root, wait_status,
                     clock_read_ns(CLOCK_REALTIME) / NS_PER_MS);
    return store(keeper);
}

static void *work(void *argument)
{
    struct keeper *keeper = argument;
    pthread_mutex_lock(&keeper->lock);
    while (!keeper->last) {
        if (!keeper->wanted) {
            pthread_cond_wait(&keeper->changed, &keeper->lock);
            continue;
        }
        bool urgent = keeper->urgent;
        keeper->wanted = keeper->urgent = false;
        pthread_mutex_unlock(&keeper->lock);
        save(keeper, urgent);
        pthread_mutex_lock(&keeper->lock);
    }
    int wait_status = keeper->wait_status;
    pthread_mutex_unlock(&keeper->lock);
    bool kept = save_last(keeper, wait_status);
    pthread_mutex_lock(&keeper->lock);
    keeper->kept = kept;
    keeper->done = true;
    pthread_cond_broadcast(&keeper->changed);
    pthread_mutex_unlock(&keeper->lock);
    return NULL;
}

static int choose_place(struct keeper *keeper, const char *pattern,
                        const uint8_t id[FRAME_ID_BYTES])
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    for (char *at = host; *(at += strspn(at, SAVED_NAME_CHARACTERS));)
        *at = '_';
    int length = sprintf(keeper->name, SAVED_PREFIX "%s-", host);
    for (size_t i = 0; i < FRAME_ID_BYTES; i++)
        length += sprintf(keeper->name + length, "%02x", id[i]);
    sprintf(keeper->name + length, SAVED_SUFFIX);
    return pattern_expand(pattern, host, identity_rank(), keeper->folder);
}

/* Signals are for the main thread, which passes them on. */
static int launch(struct keeper *keeper)
{
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&keeper->changed, &monotonic);
    pthread_condattr_destroy(&monotonic);
    pthread_mutex_init(&keeper->lock, NULL);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = -pthread_create(&keeper->thread, NULL, work, keeper);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

static void destroy(struct keeper *keeper)
{
    api_close(&keeper->api);
    cJSON_Delete(keeper->document);
    free(keeper);
}

static void complain_of_folder(const char *folder, const char *cause)
{
    complain("cannot keep the report of --output in %s: %s", folder, cause);
}

struct keeper *keeper_start(const char *pattern, const char *socket, pid_t root,
                            const uint8_t id[FRAME_ID_BYTES])
{
    if (!pattern)
        return NULL;
    struct keeper *keeper = socket ? calloc(1, sizeof *keeper) : NULL;
    if (!keeper) {
        complain_of_folder(pattern, socket ? strerror(ENOMEM) : "there is no daemon");
        return NULL;
    }
    int error = api_open_socket(&keeper->api, socket);
    keeper->api.timeout_ms = REQUEST_MS;
    keeper->root = root;
    budget_init(&keeper->budget, CPU_PER_MILLE, CPU_BURST_NS, clock_now_ns());
    if (!error && !(error = choose_place(keeper, pattern, id)) && !(error = launch(keeper)))
        return keeper;
    complain_of_folder(pattern, strerror(-error));
    destroy(keeper);
    return NULL;
}

/* Releases the lock. Only the main thread prints, and `failure` does not change once it is set. */
static void unlock_and_complain(struct keeper *keeper)
{
    bool is_news = keeper->failure[0] && !keeper->complained;
    keeper->complained |= is_news;
    pthread_mutex_unlock(&keeper->lock);
    if (is_news)
        complain_of_folder(keeper->folder, keeper->failure);
}

void keeper_nudge(struct keeper *keeper, bool urgent)
{
    if (!keeper)
        return;
    pthread_mutex_lock(&keeper->lock);
    keeper->wanted = true;
    keeper->urgent |= urgent;
    pthread_cond_broadcast(&keeper->changed);
    unlock_and_complain(keeper);
}

bool keeper_finish(struct keeper *keeper, int wait_status)
{
    if (!keeper)
        return false;
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += FINISH_S;
    pthread_mutex_lock(&keeper->lock);
    keeper->last = true;
    keeper->wait_status = wait_status;
    pthread_cond_broadcast(&keeper->changed);
    while (!keeper->done && pthread_cond_timedwait(&keeper->changed, &keeper->lock, &deadline) == 0)
        continue;
    bool done = keeper->done, kept = keeper->kept;
    if (!done && !keeper->failure[0])
        snprintf(keeper->failure, sizeof keeper->failure,
                 "the file system or the daemon did not answer within %d s", FINISH_S);
    unlock_and_complain(keeper);
    /* A thread that is stuck keeps its memory until the program exits. */
    if (done) {
        pthread_join(keeper->thread, NULL);
        destroy(keeper);
    }
    return kept;
}
