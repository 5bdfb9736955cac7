#include "cli/report/saver.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/client/job.h"
#include "cli/client/replies.h"
#include "cli/files/pattern.h"
#include "cli/report/saved.h"
#include "cli/report/turns.h"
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

struct saver {
    /* The thread's. */
    struct api api;
    pid_t root;
    uint8_t id[FRAME_ID_BYTES]; /* of the file */
    struct turns *turns;        /* NULL until the daemon knows the job */
    bool owes_first;            /* the group has no file yet */
    int64_t file_bytes, booked_bytes,
        turn_ms; /* the next regular save is booked unless that is 0 */
    struct budget budget;
    int64_t cost_ns, failing_since_ms;

    /* Constant. */
    char folder[PATH_MAX], host[HOST_NAME_MAX + 1];
    pthread_t thread;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    /* Under the lock. */
    bool wanted, urgent, last, done, kept, complained;
    int wait_status;
    char failure[1024]; /* the first */
};

static void note_failure(struct saver *saver, const char *cause)
{
    pthread_mutex_lock(&saver->lock);
    if (!saver->failure[0])
        snprintf(saver->failure, sizeof saver->failure, "%s", cause);
    pthread_mutex_unlock(&saver->lock);
}

struct file_name {
    char text[NAME_MAX + 1];
};

static struct file_name file_name(const struct saver *saver)
{
    struct file_name name;
    int length = sprintf(name.text, SAVED_PREFIX "%s-", saver->host);
    for (size_t i = 0; i < FRAME_ID_BYTES; i++)
        length += sprintf(name.text + length, "%02x", saver->id[i]);
    sprintf(name.text + length, SAVED_SUFFIX);
    return name;
}

/* By pid each time, since a daemon that started afresh gives the job another id. */
static int find_job(struct saver *saver, struct json_digits *id)
{
    return job_find(&saver->api, "pid", format_figure("%d", saver->root).text, id);
}

static bool join(struct saver *saver)
{
    struct json_digits id;
    if (!saver->turns && find_job(saver, &id) == 0)
        saver->turns =
            turns_join(saver->api.socket, id.text, saver->folder, saver->id, &saver->owes_first);
    return saver->turns != NULL;
}

/* The reply of /kept about a job that is here and not in the daemon, or NULL. */
static char *keep_here(struct job *job)
{
    struct api own;
    char *reply = NULL;
    if (api_open_job(&own, job) == 0)
        api_get_text(&own, "/kept", NULL, &reply);
    api_close(&own);
    return reply;
}

/* NULL on a failure. */
static char *fetch(struct saver *saver)
{
    struct json_digits id;
    char *reply = NULL;
    cJSON *document = NULL;
    if (find_job(saver, &id) != 0 ||
        api_get_text(&saver->api, "/kept", API_QUERY("job", id.text), &reply) != -ENOENT ||
        job_fetch(&saver->api, id.text, &document) != 0)
        return reply;
    /* The first release's daemon has no such route. */
    struct job *job = replies_to_job(document);
    cJSON_Delete(document);
    reply = keep_here(job);
    job_destroy(job);
    return reply;
}

/* Takes the reply. */
static bool store(struct saver *saver, char *reply)
{
    ssize_t size = saved_write(saver->folder, file_name(saver).text, saver->api.socket, reply);
    free(reply);
    if (size < 0) {
        note_failure(saver, strerror((int)-size));
        return false;
    }
    turns_book(saver->turns, size - saver->booked_bytes, clock_now_ms());
    saver->file_bytes = size;
    saver->booked_bytes = saver->turn_ms = 0;
    saver->owes_first = false;
    return true;
}

static bool is_due(struct saver *saver, bool urgent)
{
    int64_t now_ms = clock_now_ms();
    if (saver->owes_first || (urgent && turns_claim(saver->turns, OCCASION_SIGTERM, now_ms)))
        return true;
    if (!turns_is_writer(saver->turns))
        return false;
    if (saver->turn_ms == 0) {
        saver->booked_bytes = saver->file_bytes;
        saver->turn_ms = turns_book(saver->turns, saver->booked_bytes, now_ms);
    }
    return now_ms >= saver->turn_ms;
}

static void save(struct saver *saver, bool urgent)
{
    if (saver->turns && !is_due(saver, urgent))
        return;
    int64_t taken_ns = urgent ? 0 : saver->cost_ns;
    if (!budget_take(&saver->budget, taken_ns, clock_now_ns()) && !urgent)
        return;
    clock_pause_ms(SETTLE_MS);
    int64_t before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    if (!saver->turns && join(saver) && !is_due(saver, urgent))
        return;
    char *reply = saver->turns ? fetch(saver) : NULL;
    if (reply) {
        saver->failing_since_ms = 0;
        store(saver, reply);
    } else if (!saver->failing_since_ms) {
        saver->failing_since_ms = clock_now_ms();
    } else if (clock_now_ms() - saver->failing_since_ms > DAEMON_GRACE_MS) {
        note_failure(saver, saver->api.error);
    }
    saver->cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
    budget_settle(&saver->budget, saver->cost_ns - taken_ns);
}

/* A batch system's SIGTERM ends the daemon along with the job, and then only this program knows how
 * the job ended. Returns the group's file with that in it, or NULL. */
static char *add_ending(const struct saver *saver, int wait_status)
{
    char path[PATH_MAX + sizeof(struct file_name) + 1];
    struct saved saved;
    snprintf(path, sizeof path, "%s/%s", saver->folder, file_name(saver).text);
    if (wait_status < 0 || !saved_read(&saved, path, &(struct figure){""}))
        return NULL;
    saved_add_ending(&saved, saver->root, wait_status, clock_read_ns(CLOCK_REALTIME) / NS_PER_MS);
    char *reply = keep_here(saved.job);
    saved_free(&saved);
    return reply;
}

static bool save_end(struct saver *saver, int wait_status)
{
    char *reply = fetch(saver);
    reply = reply ? reply : add_ending(saver, wait_status);
    if (!reply)
        note_failure(saver, saver->api.error);
    return reply && store(saver, reply);
}

/* A failure cannot wait for the last member, since a launcher may now kill the others. */
static bool save_last(struct saver *saver, int wait_status)
{
    if (!join(saver)) {
        note_failure(saver, saver->api.error);
        return false;
    }
    bool kept = true;
    if (wait_status > 0 && turns_has_others(saver->turns) &&
        turns_claim(saver->turns, OCCASION_FAILURE, clock_now_ms()))
        kept = save_end(saver, wait_status);
    if (turns_leave(saver->turns))
        kept = save_end(saver, wait_status);
    turns_close(saver->turns);
    return kept;
}

static void *work(void *argument)
{
    struct saver *saver = argument;
    pthread_mutex_lock(&saver->lock);
    while (!saver->last) {
        if (!saver->wanted) {
            pthread_cond_wait(&saver->changed, &saver->lock);
            continue;
        }
        bool urgent = saver->urgent;
        saver->wanted = saver->urgent = false;
        pthread_mutex_unlock(&saver->lock);
        save(saver, urgent);
        pthread_mutex_lock(&saver->lock);
    }
    int wait_status = saver->wait_status;
    pthread_mutex_unlock(&saver->lock);
    bool kept = save_last(saver, wait_status);
    pthread_mutex_lock(&saver->lock);
    saver->kept = kept;
    saver->done = true;
    pthread_cond_broadcast(&saver->changed);
    pthread_mutex_unlock(&saver->lock);
    return NULL;
}

static int choose_place(struct saver *saver, const char *pattern)
{
    gethostname(saver->host, sizeof saver->host - 1);
    for (char *at = saver->host; *(at += strspn(at, SAVED_NAME_CHARACTERS));)
        *at = '_';
    return pattern_expand(pattern, saver->host, identity_rank(), saver->folder);
}

/* Signals are for the main thread, which passes them on. */
static int launch(struct saver *saver)
{
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&saver->changed, &monotonic);
    pthread_condattr_destroy(&monotonic);
    pthread_mutex_init(&saver->lock, NULL);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = -pthread_create(&saver->thread, NULL, work, saver);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

static void destroy(struct saver *saver)
{
    api_close(&saver->api);
    free(saver);
}

static void complain_of_folder(const char *folder, const char *cause)
{
    complain("cannot keep the report of --output in %s: %s", folder, cause);
}

struct saver *saver_start(const char *pattern, const char *socket, pid_t root,
                          const uint8_t id[FRAME_ID_BYTES])
{
    if (!pattern)
        return NULL;
    struct saver *saver = socket ? calloc(1, sizeof *saver) : NULL;
    if (!saver) {
        complain_of_folder(pattern, socket ? strerror(ENOMEM) : "there is no daemon");
        return NULL;
    }
    int error = api_open_socket(&saver->api, socket);
    saver->api.timeout_ms = REQUEST_MS;
    saver->root = root;
    memcpy(saver->id, id, FRAME_ID_BYTES);
    budget_init(&saver->budget, CPU_PER_MILLE, CPU_BURST_NS, clock_now_ns());
    if (!error && !(error = choose_place(saver, pattern)) && !(error = launch(saver)))
        return saver;
    complain_of_folder(pattern, strerror(-error));
    destroy(saver);
    return NULL;
}

/* Releases the lock. Only the main thread prints, and `failure` does not change once it is set. */
static void unlock_and_complain(struct saver *saver)
{
    bool is_news = saver->failure[0] && !saver->complained;
    saver->complained |= is_news;
    pthread_mutex_unlock(&saver->lock);
    if (is_news)
        complain_of_folder(saver->folder, saver->failure);
}

void saver_nudge(struct saver *saver, bool urgent)
{
    if (!saver)
        return;
    pthread_mutex_lock(&saver->lock);
    saver->wanted = true;
    saver->urgent |= urgent;
    pthread_cond_broadcast(&saver->changed);
    unlock_and_complain(saver);
}

bool saver_finish(struct saver *saver, int wait_status)
{
    if (!saver)
        return false;
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += FINISH_S;
    pthread_mutex_lock(&saver->lock);
    saver->last = true;
    saver->wait_status = wait_status;
    pthread_cond_broadcast(&saver->changed);
    while (!saver->done && pthread_cond_timedwait(&saver->changed, &saver->lock, &deadline) == 0)
        continue;
    bool done = saver->done, kept = saver->kept;
    if (!done && !saver->failure[0])
        snprintf(saver->failure, sizeof saver->failure,
                 "the file system or the daemon did not answer within %d s", FINISH_S);
    unlock_and_complain(saver);
    /* A thread that is stuck keeps its memory until the program exits. */
    if (done) {
        pthread_join(saver->thread, NULL);
        destroy(saver);
    }
    return kept;
}
