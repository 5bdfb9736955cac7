#include "cli/report/saver.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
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
#include "common/alloc.h"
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
    /* Constant. */
    char pattern[PATH_MAX], folder[PATH_MAX], host[HOST_NAME_MAX + 1];
    struct own_job own;
    pthread_t thread;

    /* The thread's. */
    struct api api;
    uint8_t id[FRAME_ID_BYTES];    /* of the file */
    struct turns turns;            /* joined once the daemon knows the job */
    int64_t file_bytes;            /* 0 until a reply has told */
    int64_t booked_bytes, turn_ms; /* of the next regular save; the time is 0 until it is booked */
    struct budget budget;
    int64_t cost_ns, failing_since_ms;
    bool kept; /* by the last save; read once the thread has ended */

    /* The main thread sets `urgent`, or `wait_status` and then `last`, and then posts. */
    sem_t wanted;
    atomic_bool urgent, last;
    int wait_status;
    bool complained;

    char failure[1024]; /* the first; the thread writes it, and then sets `failed` */
    atomic_bool failed;
};

static void note_failure(struct saver *saver, const char *cause)
{
    if (!saver->failed)
        snprintf(saver->failure, sizeof saver->failure, "%s", cause);
    saver->failed = true;
}

struct file_path {
    char text[PATH_MAX + NAME_MAX + 1];
};

static struct file_path file_path(const struct saver *saver)
{
    struct file_path path;
    int length = sprintf(path.text, "%s/" SAVED_PREFIX "%s-", saver->folder, saver->host);
    for (size_t i = 0; i < FRAME_ID_BYTES; i++)
        length += sprintf(path.text + length, "%02x", saver->id[i]);
    sprintf(path.text + length, SAVED_SUFFIX);
    return path;
}

/* Anew each time, since a daemon that started afresh gives the job another id. The first success
 * joins the group. */
static bool find_job(struct saver *saver, struct json_digits *id)
{
    if (job_find_own(&saver->api, &saver->own, id) != 0)
        return false;
    if (!saver->turns.table) {
        turns_join(&saver->turns, saver->api.socket, id->text, saver->pattern, saver->folder,
                   saver->id);
        saver->failing_since_ms = 0; /* one that is not the writer may get no reply for hours */
    }
    return true;
}

static bool join(struct saver *saver)
{
    if (!saver->turns.table)
        clock_pause_ms(SETTLE_MS);
    return saver->turns.table || find_job(saver, &(struct json_digits){""});
}

/* The reply of /kept, or NULL on a failure. */
static char *fetch(struct saver *saver)
{
    struct json_digits id;
    char *reply = NULL;
    cJSON *document = NULL;
    if (!find_job(saver, &id) ||
        api_get_text(&saver->api, "/kept", API_QUERY("job", id.text), &reply) != -ENOENT ||
        job_fetch(&saver->api, id.text, &document) != 0)
        return reply;
    /* The first release's daemon has no such route. */
    struct job *job = replies_to_job(document);
    cJSON_Delete(document);
    reply = replies_ask(job, "/kept");
    job_destroy(job);
    return reply;
}

static bool store(struct saver *saver, const char *reply)
{
    ssize_t size =
        saved_write(saver->folder, basename(file_path(saver).text), saver->api.socket, reply);
    if (size < 0) {
        note_failure(saver, strerror((int)-size));
        return false;
    }
    turns_book(&saver->turns, size - saver->booked_bytes, clock_now_ms());
    saver->file_bytes = size;
    saver->booked_bytes = saver->turn_ms = 0;
    return true;
}

/* Books a regular save once its size is known, and tells whether its turn has come. */
static bool has_turn(struct saver *saver)
{
    int64_t now_ms = clock_now_ms();
    if (saver->turn_ms == 0 && saver->file_bytes > 0) {
        saver->booked_bytes = saver->file_bytes;
        saver->turn_ms = turns_book(&saver->turns, saver->booked_bytes, now_ms);
    }
    return now_ms >= saver->turn_ms;
}

/* Returns false if the daemon failed to answer. */
static bool save(struct saver *saver, bool urgent)
{
    struct turns *turns = &saver->turns;
    bool is_writer = turns_claim(turns, OCCASION_SAMPLE, clock_now_ms());
    bool at_once =
        (urgent && turns_claim(turns, OCCASION_SIGTERM, clock_now_ms())) ||
        (is_writer && !saver->file_bytes && turns_claim(turns, OCCASION_START, clock_now_ms()));
    int64_t taken_ns = urgent ? 0 : saver->cost_ns;
    if (!at_once &&
        !(is_writer && has_turn(saver) && budget_take(&saver->budget, taken_ns, clock_now_ns())))
        return true;
    clock_pause_ms(SETTLE_MS);
    int64_t before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    char *reply = fetch(saver);
    bool answered = reply != NULL;
    if (reply) {
        saver->failing_since_ms = 0;
        saver->file_bytes = (int64_t)strlen(reply);
        if (at_once || has_turn(saver))
            store(saver, reply);
    }
    free(reply);
    saver->cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
    budget_settle(&saver->budget, saver->cost_ns - taken_ns);
    return answered;
}

/* A batch system's SIGTERM ends the daemon along with the job, and then only this program knows how
 * the job ended. Returns the group's file with that in it, or NULL. */
static char *add_ending(const struct saver *saver)
{
    struct saved saved;
    if (saver->wait_status < 0 || !saved_read(&saved, file_path(saver).text, &(struct figure){""}))
        return NULL;
    saved_add_ending(&saved, saver->own.root, saver->wait_status,
                     clock_read_ns(CLOCK_REALTIME) / NS_PER_MS);
    char *reply = replies_ask(saved.job, "/kept");
    saved_free(&saved);
    return reply;
}

static bool save_end(struct saver *saver)
{
    char *reply = fetch(saver);
    reply = reply ? reply : add_ending(saver);
    if (!reply)
        note_failure(saver, saver->api.error);
    bool kept = reply && store(saver, reply);
    free(reply);
    return kept;
}

/* A failure cannot wait for the last member, since a launcher may now kill the others. Nor can a
 * group without a file, whose other members may be stopped. */
static bool save_last(struct saver *saver)
{
    struct turns *turns = &saver->turns;
    if (!join(saver)) {
        note_failure(saver, saver->api.error);
        return false;
    }
    bool kept = true;
    if (turns_has_others(turns) &&
        (access(file_path(saver).text, F_OK) != 0 ||
         (saver->wait_status > 0 && turns_claim(turns, OCCASION_FAILURE, clock_now_ms()))))
        kept = save_end(saver);
    if (turns_leave(turns))
        kept = save_end(saver);
    turns_close(turns);
    return kept;
}

static void *work(void *argument)
{
    struct saver *saver = argument;
    while (!saver->last) {
        sem_wait(&saver->wanted);
        while (sem_trywait(&saver->wanted) == 0)
            continue; /* one save serves all that were asked for meanwhile */
        if (saver->last || (join(saver) && save(saver, atomic_exchange(&saver->urgent, false))))
            continue;
        if (!saver->failing_since_ms)
            saver->failing_since_ms = clock_now_ms();
        else if (clock_now_ms() - saver->failing_since_ms > DAEMON_GRACE_MS)
            note_failure(saver, saver->api.error);
    }
    saver->kept = save_last(saver);
    return NULL;
}

static int choose_place(struct saver *saver, const char *pattern)
{
    snprintf(saver->pattern, sizeof saver->pattern, "%s", pattern);
    gethostname(saver->host, sizeof saver->host - 1);
    for (char *at = saver->host; *(at += strspn(at, SAVED_NAME_CHARACTERS));)
        *at = '_';
    return pattern_expand(pattern, saver->host, identity_rank(), saver->folder);
}

/* Signals are for the main thread, which passes them on. */
static int launch(struct saver *saver)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = -pthread_create(&saver->thread, NULL, work, saver);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

static void complain_of_folder(const char *folder, const char *cause)
{
    complain("cannot keep the report of --output in %s: %s", folder, cause);
}

struct saver *saver_start(const char *pattern, const char *socket, pid_t root,
                          const uint8_t id[FRAME_ID_BYTES])
{
    if (pattern && !socket)
        complain_of_folder(pattern, "there is no daemon");
    if (!pattern || !socket)
        return NULL;
    struct saver *saver = alloc_zeroed(1, sizeof *saver);
    int error = api_open_socket(&saver->api, socket);
    saver->api.timeout_ms = REQUEST_MS;
    saver->own.root = root;
    memcpy(saver->own.stream, id, FRAME_ID_BYTES);
    memcpy(saver->id, id, FRAME_ID_BYTES);
    budget_init(&saver->budget, CPU_PER_MILLE, CPU_BURST_NS, clock_now_ns());
    sem_init(&saver->wanted, 0, 0);
    if (!error && !(error = choose_place(saver, pattern)) && !(error = launch(saver)))
        return saver;
    complain_of_folder(pattern, strerror(-error));
    api_close(&saver->api);
    free(saver);
    return NULL;
}

/* Only the main thread prints, and only the first failure. */
static void complain_once(struct saver *saver, const char *cause)
{
    if (!saver->complained)
        complain_of_folder(saver->folder, cause);
    saver->complained = true;
}

void saver_nudge(struct saver *saver, bool urgent)
{
    if (!saver)
        return;
    if (urgent)
        saver->urgent = true;
    sem_post(&saver->wanted);
    if (saver->failed)
        complain_once(saver, saver->failure);
}

bool saver_finish(struct saver *saver, int wait_status)
{
    if (!saver)
        return false;
    saver->wait_status = wait_status;
    saver->last = true;
    sem_post(&saver->wanted);
    int64_t deadline_ms = clock_now_ms() + FINISH_S * INT64_C(1000);
    int busy = 0;
    while ((busy = pthread_tryjoin_np(saver->thread, NULL)) && clock_now_ms() < deadline_ms)
        clock_pause_ms(1);
    if (saver->failed)
        complain_once(saver, saver->failure);
    /* A thread that is stuck keeps its memory until the program exits. */
    if (busy) {
        complain_once(
            saver,
            format_figure("the file system or the daemon did not answer within %d s", FINISH_S)
                .text);
        return false;
    }
    bool kept = saver->kept;
    api_close(&saver->api);
    free(saver);
    return kept;
}
