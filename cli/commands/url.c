#include <stdio.h>
#include <stdlib.h>

#include "cli/client/api.h"
#include "cli/client/dashboard.h"
#include "cli/client/job.h"
#include "cli/commands/commands.h"
#include "cli/terminal/arguments.h"
#include "cli/terminal/complain.h"

static const char help[] =
    "usage: millimon url [JOB] [--url URL]\n\n"
    "Prints the dashboard's address, with the token if this user has it. JOB is an\n"
    "id, or a name for the newest job of that name.\n\n" ARGUMENTS_URL_HELP "\n"
    "Examples:\n"
    "  xdg-open \"$(millimon url)\"\n"
    "  millimon url simulation\n";

int command_url(int argc, char **argv)
{
    struct arguments arguments = {.help = help, .takes_url = true, .takes_job = true};
    if (!arguments_parse(&arguments, argc, argv))
        return arguments.status;

    struct api api;
    struct json_digits id = {""};
    char address[DASHBOARD_ADDRESS_BYTES];
    int error = api_open(&api, arguments.url);
    if (!error && arguments.job)
        error = job_find(&api, "job", arguments.job, &id);
    if (!error)
        error = dashboard_address(&api, arguments.job ? id.text : NULL, address);
    api_close(&api);
    if (error)
        return complain("%s", api.error);
    puts(address);
    return EXIT_SUCCESS;
}
