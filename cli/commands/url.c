#include <stdio.h>
#include <stdlib.h>

#include "cli/client/api.h"
#include "cli/client/dashboard.h"
#include "cli/client/job.h"
#include "cli/client/revoke.h"
#include "cli/commands/commands.h"
#include "cli/terminal/arguments.h"
#include "cli/terminal/complain.h"

static const char help[] =
    "usage: millimon url [JOB] [--revoke | --url URL]\n\n"
    "Prints the dashboard's address, with this user's token if it needs one. JOB is\n"
    "an id, or a name for the newest job of that name.\n\n"
    "  --revoke      first replace the token of the daemon that millimon started, so\n"
    "                that earlier addresses stop working\n" ARGUMENTS_URL_HELP "\n"
    "Examples:\n"
    "  xdg-open \"$(millimon url)\"\n"
    "  millimon url simulation\n";

int command_url(int argc, char **argv)
{
    bool revokes = false;
    const struct argument options[] = {{"revoke", .flag = &revokes}, {0}};
    struct arguments arguments = {
        .help = help, .options = options, .takes_url = true, .takes_job = true};
    if (!arguments_parse(&arguments, argc, argv))
        return arguments.status;
    if (revokes && arguments.url)
        return arguments_error(argv[0], "--revoke is for this machine's daemon, so not for --url");

    struct api api;
    struct json_digits id = {""};
    char address[DASHBOARD_ADDRESS_BYTES];
    int error = api_open(&api, arguments.url);
    if (!error && revokes && !(error = revoke_token(&api))) {
        api_close(&api);
        error = api_open(&api, NULL);
    }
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
