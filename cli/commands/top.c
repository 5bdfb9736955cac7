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

int command_top(int argc, char **argv)
{
    double interval_s = 1;
    const struct argument options[] = {
        {"interval", .least = 0.05, .most = 3600, .number = &interval_s}, {0}};
    struct arguments arguments = {
        .help = help, .options = options, .takes_url = true, .takes_job = true};
    if (!arguments_parse(&arguments, argc, argv))
        return arguments.status;
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return complain("top needs a terminal; millimon report works without one");
#ifdef HAVE_CURSES
    return top_show(arguments.url, arguments.job, (int)(interval_s * 1000));
#else
    return complain("top needs ncurses, which this build lacks; try millimon report");
#endif
}
