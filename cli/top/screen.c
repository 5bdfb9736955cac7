#include <curses.h>
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/client/job.h"
#include "cli/terminal/complain.h"
#include "cli/terminal/text.h"
#include "cli/top/top.h"
#include "common/clock.h"

enum { CONTROL_L = 12, KEY_WAIT_MS = 250, WINDOW_MS = 60000 };

/* Keys wait while a request does. */
enum { REQUEST_TIMEOUT_MS = 2000 };

struct top {
    struct api api;
    const char *job; /* as the user gave it, or NULL */
    cJSON *document; /* the last good one */
    int error;       /* of the latest update; the cause is in api.error */
};

static int fetch(struct api *api, const char *job, cJSON **document)
{
    int error = job_fetch(api, job, document);
    if (error)
        return error;
    struct json_digits id = json_digits(*document, "report.job.id");
    struct figure since = format_figure("%.0f", job_until_ms(*document) - WINDOW_MS);
    error =
        job_fetch_more(api, "/summary",
                       API_QUERY("job", id.text, "since", since.text, "points", "600"), *document);
    if (!error)
        error = job_fetch_more(
            api, "/threads",
            API_QUERY("job", id.text, "since", since.text, "points", "120", "format", "uchar"),
            *document);
    return error;
}

/* Stays with a job while it runs, then moves on to a newer one that fits. */
static void update(struct top *top)
{
    const cJSON *shown = json_at(top->document, "report.job");
    struct json_digits id = json_digits(shown, "id");
    /* A daemon that came back with another history may not know the id. */
    bool stay = job_is(shown, "running") && top->error != -ENOENT;
    cJSON *document = NULL;
    top->error = fetch(&top->api, stay ? id.text : top->job, &document);
    cJSON_Delete(top->error ? document : top->document);
    if (!top->error)
        top->document = document;
}

static void put_line(int row, const char *line, attr_t look)
{
    attrset(look);
    mvaddstr(row, 0, text_safe(line, COLS).text);
}

static void put_document(const cJSON *document, int rows)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return;
    top_draw(out, document, COLS, rows);
    char *rest = fclose(out) == 0 ? text : NULL;
    for (int row = 0; rest && row < rows; row++) {
        const char *line = strsep(&rest, "\n");
        put_line(row, line, line[0] == ' ' ? A_NORMAL : A_BOLD);
    }
    free(text);
}

static void paint(const struct top *top)
{
    char status[sizeof top->api.error + 64] = "q quits";
    if (top->error == -ENOENT)
        snprintf(status, sizeof status, "Waiting for a job; q quits");
    else if (top->error)
        snprintf(status, sizeof status, "Not live, retrying: %s", top->api.error);
    erase();
    if (top->document)
        put_document(top->document, LINES - 1);
    put_line(LINES - 1, status, top->error ? A_REVERSE : A_DIM);
    refresh();
}

/* Returns false to quit. Keys are read even if the deadline has passed. */
static bool attend(const struct top *top, int64_t deadline_ms)
{
    paint(top);
    for (;;) {
        for (int key; (key = getch()) != ERR;) {
            if (key == 'q' || key == 'Q')
                return false;
            if (key == CONTROL_L)
                clearok(curscr, TRUE);
            if (key == CONTROL_L || key == KEY_RESIZE)
                paint(top);
        }
        int64_t left_ms = deadline_ms - clock_now_ms();
        /* getch cannot tell a closed terminal from a quiet one. The wait is short because a
         * resize just before it does not interrupt it. */
        struct pollfd input = {STDIN_FILENO, POLLIN, 0};
        poll(&input, 1, left_ms < 0 ? 0 : left_ms < KEY_WAIT_MS ? (int)left_ms : KEY_WAIT_MS);
        if (input.revents & (POLLHUP | POLLERR | POLLNVAL))
            return false;
        if (left_ms <= 0)
            return true;
    }
}

static int show(struct top *top, int interval_ms)
{
    top->api.timeout_ms = REQUEST_TIMEOUT_MS;
    update(top);
    /* With no job named, wait for the first. */
    if (top->error && (top->job || top->error != -ENOENT))
        return complain("%s", top->api.error);
    SCREEN *screen = newterm(NULL, stdout, stdin);
    if (!screen || !tigetstr("cup")) {
        if (screen) {
            endwin();
            delscreen(screen);
        }
        return complain("top cannot draw on this terminal; set TERM, for example to xterm");
    }
    cbreak();
    noecho();
    nodelay(stdscr, TRUE);
    curs_set(0);
    while (attend(top, clock_now_ms() + interval_ms))
        update(top);
    endwin();
    delscreen(screen);
    return EXIT_SUCCESS;
}

int top_show(const char *url, const char *job, int interval_ms)
{
    struct top top = {.job = job};
    int status =
        api_open(&top.api, url) == 0 ? show(&top, interval_ms) : complain("%s", top.api.error);
    cJSON_Delete(top.document);
    api_close(&top.api);
    return status;
}
