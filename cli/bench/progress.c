#include "cli/bench/progress.h"

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/terminal/format.h"
#include "cli/terminal/text.h"

#define ERASE_LINE "\r\x1b[K"

static bool is_wanted(void)
{
    const char *terminal = getenv("TERM");
    return isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
}

void progress_show(int done, int total, double left_s, const char *step, const char *instance,
                   const char *variant)
{
    static const char full[] = "####################";
    const int width = sizeof full - 1;
    if (!is_wanted())
        return;
    struct winsize size = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    struct figure left = format_figure(", %s left", format_seconds(ceil(left_s)).text);
    struct text line;
    snprintf(line.text, sizeof line.text, "[%-*.*s] %d/%d%s  %s %.300s: %.300s", width,
             done * width / total, full, done, total, isnan(left_s) ? "" : left.text, step,
             instance, variant);
    fprintf(stderr, ERASE_LINE "%s", text_safe(line.text, size.ws_col ? size.ws_col - 1 : 79).text);
}

void progress_clear(void)
{
    if (is_wanted())
        fputs(ERASE_LINE, stderr);
}
