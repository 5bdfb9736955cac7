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

#define EARLIER_SUFFIX ".earlier"

enum {
    CPU_PER_MILLE = 10,
    CPU_BURST_NS = 250000000,
    /* The frames travel on another socket, so a request could overtake them. */
    SETTLE_MS = 15,
    /* A daemon that is restarting, or has yet to hear of the job, is no failure. */
    DAEMON_GRACE_MS = 5000,
    REQUEST_MS = 3000,
    FINISH_S = 5,
};

struct saver {
    /* Constant. */
    char pattern[PATH_MAX], folder[PATH_MAX], host[HOST_NAME_MAX + 1];
    struct own_job own;
    int64_t interval_ms; /* between nudges */

    /* The thread's. */
    struct api api;
    uint8_t id[FRAME_ID_BYTES];    /* of the file */
    struct turns turns;            /* joined once the daemon knows the job */
    int64_t file_bytes;            /* 0 until a reply has told */
    int64_t booked_bytes, turn_ms; /* of the next regular save; the time is 0 until it is booked */
    struct budget budget;
    int64_t cost_ns, failing_since_ms;
    int64_t asked_ms;       /* the date of the last request */
    struct json_digits job; /* as it was last found */
    char loss[CAUSE_BYTES]; /* what the daemon says that the job lacks */

    /* The main thread sets any of these, and then posts. The thread clears `last` once it has set
     * the outcome, and until then all that is the thread's is its alone. */
    sem_t wanted;
    _Atomic(char *) next_socket;
    atomic_bool urgent, last;
    bool has_failed; /* the root */
    int outcome;
    char cause[CAUSE_BYTES];

    bool complained;
    char failure[CAUSE_BYTES]; /* the first; the thread writes it, and then sets `failed` */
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
static bool find_job(struct saver *saver)
{
    struct json_digits id;
    if (job_find_own(&saver->api, &saver->own, &id) != 0)
        return false;
    saver->job = id;
    if (!saver->turns.table) {
        turns_join(&saver->turns, saver->api.socket, id.text, saver->pattern, saver->folder,
                   saver->id);
        saver->failing_since_ms = 0; /* one that is not the writer may get no reply for hours */
    }
    return true;
}

static bool join(struct saver *saver)
{
    /* Before the last save, the daemon has confirmed all frames if it ever will. */
    if (!saver->turns.table && !saver->last)
        clock_pause_ms(SETTLE_MS);
    return saver->turns.table || find_job(saver);
}

/* A daemon that has started since the job ended knows it only by its id, which in another history
 * would be another job's. */
static bool is_stored_job(struct saver *saver)
{
    cJSON *report = NULL;
    const cJSON *process = NULL;
    bool has_root = false;
    if (saver->last && saver->job.text[0] && saver->api.status == 200)
        api_get(&saver->api, "/report", API_QUERY("job", saver->job.text), &report);
    cJSON_ArrayForEach (process, json_at(report, "processes"))
        has_root |= json_number(process, "pid") == saver->own.root;
    cJSON_Delete(report);
    return has_root;
}

/* The reply of /kept, or NULL on a failure. */
static char *fetch(struct saver *saver)
{
    const char *id = saver->job.text;
    char *reply = NULL;
    cJSON *document = NULL;
    /* Dated by its writing, a slow rank's view could pass for newer than the job's end. */
    saver->asked_ms = clock_read_ns(CLOCK_REALTIME) / NS_PER_MS;
    if (!(find_job(saver) || is_stored_job(saver)) ||
        api_get_text(&saver->api, "/kept", API_QUERY("job", id), &reply) != -ENOENT ||
        job_fetch(&saver->api, id, &document) != 0)
        return reply;
    /* The first release's daemon has no such route. */
    struct job *job = replies_to_job(document);
    cJSON_Delete(document);
    reply = replies_ask(job, "/kept");
    job_destroy(job);
    return reply;
}

/* What another history had of the job is worth keeping, but must not be added to this one. */
static void note_loss(struct saver *saver, const char *reply)
{
    bool may_have = strstr(reply, "frames_dropped"); /* a lost history comes with that */
    cJSON *document = may_have && !saver->loss[0] ? json_parse(reply, strlen(reply)) : NULL;
    const char *history = json_string(document, "report.notices.history_lost");
    const char *frames = json_string(document, "report.notices.frames_dropped");
    struct file_path path = file_path(saver), earlier = path;
    memcpy(earlier.text + strlen(earlier.text), EARLIER_SUFFIX, sizeof EARLIER_SUFFIX);
    bool has_earlier =
        history[0] && (access(earlier.text, F_OK) == 0 || rename(path.text, earlier.text) == 0);
    if (document)
        snprintf(saver->loss, sizeof saver->loss, "%s%s%.255s", history[0] ? history : frames,
                 has_earlier ? " What was kept of that part is in " : "",
                 has_earlier ? basename(earlier.text) : "");
    cJSON_Delete(document);
}

/* Returns 0 or a negative errno. */
static int store(struct saver *saver, const char *reply)
{
    note_loss(saver, reply);
    ssize_t size = saved_write(saver->folder, basename(file_path(saver).text), saver->api.socket,
                               saver->last ? 0 : saver->interval_ms, saver->asked_ms, reply);
    if (size < 0)
        return (int)size;
    turns_book(&saver->turns, size - saver->booked_bytes, clock_now_ms());
    saver->file_bytes = size;
    saver->booked_bytes = saver->turn_ms = 0;
    return 0;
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
        int error = at_once || has_turn(saver) ? store(saver, reply) : 0;
        if (error)
            note_failure(saver, strerror(-error));
    }
    free(reply);
    saver->cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
    budget_settle(&saver->budget, saver->cost_ns - taken_ns);
    return answered;
}

static int save_end(struct saver *saver)
{
    char *reply = fetch(saver);
    int error = reply ? store(saver, reply) : -ENOTCONN;
    snprintf(saver->cause, sizeof saver->cause, "%s", reply ? strerror(-error) : saver->api.error);
    free(reply);
    return error;
}

/* A failure cannot wait for the last member, since a launcher may now kill the others. Nor can a
 * group without a file, whose other members may be stopped. */
static int save_last(struct saver *saver)
{
    struct turns *turns = &saver->turns;
    if (!join(saver))
        return fail(saver->cause, -ENOTCONN, "%s", saver->api.error);
    int error = 0;
    if (turns_has_others(turns) &&
        (saver->outcome || access(file_path(saver).text, F_OK) != 0 ||
         (saver->has_failed && turns_claim(turns, OCCASION_FAILURE, clock_now_ms()))))
        error = save_end(saver);
    if (!turns_leave(turns))
        return error;
    if (saver->job.text[0])
        job_await_end(&saver->api, saver->job.text); /* or it would be kept as running */
    return save_end(saver);
}

static void save_regularly(struct saver *saver)
{
    if (join(saver) && save(saver, atomic_exchange(&saver->urgent, false)))
        return;
    if (!saver->failing_since_ms)
        saver->failing_since_ms = clock_now_ms();
    else if (clock_now_ms() - saver->failing_since_ms > DAEMON_GRACE_MS)
        note_failure(saver, saver->api.error);
}

/* It runs until the program exits. */
static void *work(void *argument)
{
    struct saver *saver = argument;
    for (bool has_ended = false;;) {
        sem_wait(&saver->wanted);
        while (sem_trywait(&saver->wanted) == 0)
            continue; /* one save serves all that were asked for meanwhile */
        bool is_last = saver->last;
        char *socket = atomic_exchange(&saver->next_socket, NULL);
        if (socket) {
            api_close(&saver->api);
            api_open_socket(&saver->api, socket);
            saver->api.timeout_ms = REQUEST_MS;
            free(socket);
        }
        has_ended |= is_last;
        if (is_last) {
            saver->outcome = save_last(saver);
            saver->last = false;
        } else if (!has_ended) {
            save_regularly(saver);
        }
    }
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
    int error = -pthread_create(&(pthread_t){0}, NULL, work, saver);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

static void complain_of_folder(const char *folder, const char *cause)
{
    complain("cannot keep the report of --output in %s: %s", folder, cause);
}

struct saver *saver_start(const char *pattern, int64_t interval_ms, const char *socket, pid_t root,
                          const uint8_t id[FRAME_ID_BYTES])
{
    if (!pattern)
        return NULL;
    struct saver *saver = alloc_zeroed(1, sizeof *saver);
    saver->interval_ms = interval_ms;
    saver_move(saver, socket);
    saver->own.root = root;
    memcpy(saver->own.stream, id, FRAME_ID_BYTES);
    memcpy(saver->id, id, FRAME_ID_BYTES);
    budget_init(&saver->budget, CPU_PER_MILLE, CPU_BURST_NS, clock_now_ns());
    sem_init(&saver->wanted, 0, 0);
    int error = choose_place(saver, pattern);
    if (!error && !(error = launch(saver)))
        return saver;
    complain_of_folder(pattern, strerror(-error));
    free(saver->next_socket);
    free(saver);
    return NULL;
}

void saver_move(struct saver *saver, const char *socket)
{
    if (saver)
        free(atomic_exchange(&saver->next_socket, alloc_text(socket)));
}

void saver_nudge(struct saver *saver, bool urgent)
{
    if (!saver)
        return;
    if (urgent)
        saver->urgent = true;
    sem_post(&saver->wanted);
    if (saver->failed && !saver->complained) {
        complain_of_folder(saver->folder, saver->failure);
        saver->complained = true;
    }
}

int saver_save_last(struct saver *saver, bool has_failed)
{
    if (!saver)
        return 0;
    saver->has_failed = has_failed;
    saver->last = true;
    sem_post(&saver->wanted);
    int64_t deadline_ms = clock_now_ms() + FINISH_S * INT64_C(1000);
    while (saver->last && clock_now_ms() < deadline_ms)
        clock_pause_ms(1);
    return saver->last ? -ETIMEDOUT : saver->outcome;
}

bool saver_finish(struct saver *saver, const char *doubt)
{
    if (!saver)
        return false;
    if (saver->last) {
        complain_of_folder(
            saver->folder,
            format_figure("the file system or the daemon did not answer within %d s", FINISH_S)
                .text);
        return false;
    }
    if (saver->outcome && !(saver->complained && strcmp(saver->cause, saver->failure) == 0))
        complain_of_folder(saver->folder, saver->cause);
    else if (!saver->outcome && (saver->loss[0] || doubt))
        complain("the report of --output in %s may not be whole: %s", saver->folder,
                 saver->loss[0] ? saver->loss : doubt);
    return saver->outcome == 0;
}
