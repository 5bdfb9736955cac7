#include <curses.h>
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/terminal/complain.h"
#include "cli/terminal/text.h"
#include "cli/top/top.h"
#include "common/clock.h"

enum { CONTROL_L = 12, KEY_WAIT_MS = 250 };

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

int top_show(struct top *top)
{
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
    while (attend(top, clock_now_ms() + top->interval_ms))
        top_refresh(top);
    endwin();
    delscreen(screen);
    return EXIT_SUCCESS;
}
