#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/commands/commands.h"
#include "cli/terminal/arguments.h"
#include "cli/terminal/complain.h"
#include "cli/top/top.h"

static const char help[] =
    "usage: millimon top [JOB] [--interval S] [--url URL]\n\n"
    "Shows a job live: its utilization over the last minute, its threads and regions,\n"
    "and the time since its last event. JOB is an id or a name; by default it is your\n"
    "newest job, and when that has ended, the next. Press q to quit.\n\n"
    "  --interval S  seconds between updates (1)\n" ARGUMENTS_URL_HELP "\n"
    "Examples:\n"
    "  millimon top\n"
    "  millimon top simulation --url 'http://node7:6455/?token=...'\n";

/* Keys wait while a request does. */
enum { REQUEST_TIMEOUT_MS = 2000 };

static int show(struct top *top, const char *url)
{
    if (api_open(&top->api, url) != 0)
        return complain("%s", top->api.error);
    top->api.timeout_ms = REQUEST_TIMEOUT_MS;
    top_refresh(top);
    /* With no job named, wait for the first. */
    if (top->error && (top->job || top->error != -ENOENT))
        return complain("%s", top->api.error);
#ifdef HAVE_CURSES
    return top_show(top);
#else
    return complain("top needs ncurses, which this build lacks; try millimon report");
#endif
}

int command_top(int argc, char **argv)
{
    static const struct option options[] = {{"interval", required_argument, NULL, ARGUMENTS_OWN},
                                            ARGUMENTS_URL_OPTION,
                                            ARGUMENTS_LAST_OPTIONS};
    struct arguments arguments = {.help = help, .options = options, .takes_job = true};
    double interval_s = 1;
    for (int code; (code = arguments_next(&arguments, argc, argv)) != ARGUMENTS_DONE;) {
        if (code == ARGUMENTS_EXIT)
            return arguments.status;
        if (!arguments_number("top", "--interval", 0.05, 3600, false, &interval_s))
            return EXIT_USAGE;
    }
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return complain("top needs a terminal; millimon report works without one");

    struct top top = {.job = arguments.job, .interval_ms = (int)(interval_s * 1000)};
    int status = show(&top, arguments.url);
    cJSON_Delete(top.document);
    api_close(&top.api);
    return status;
}
