#include <stdio.h>
#include <stdlib.h>

#include "cli/client/api.h"
#include "cli/client/dashboard.h"
#include "cli/client/job.h"
#include "cli/commands/commands.h"
#include "cli/terminal/arguments.h"

static const char help[] =
    "usage: millimon url [JOB] [--url URL]\n\n"
    "Prints the dashboard's address, with the token if this user has it. JOB is an\n"
    "id, or a name for the newest job of that name.\n\n" USAGE_URL_HELP "\n"
    "Examples:\n"
    "  xdg-open \"$(millimon url)\"\n"
    "  millimon url simulation\n";

int command_url(int argc, char **argv)
{
    static const struct option options[] = {USAGE_URL_OPTION, USAGE_LAST_OPTIONS};
    struct usage usage = {.help = help, .options = options, .takes_job = true};
    if (usage_next(&usage, argc, argv) == USAGE_EXIT)
        return usage.status;

    struct api api;
    struct json_digits id = {""};
    char address[DASHBOARD_ADDRESS_BYTES];
    int error = api_open(&api, usage.url);
    if (!error && usage.job)
        error = job_find(&api, "job", usage.job, &id);
    if (!error)
        error = dashboard_address(&api, usage.job ? id.text : NULL, address);
    api_close(&api);
    if (error)
        return usage_failure("%s", api.error);
    puts(address);
    return EXIT_SUCCESS;
}
