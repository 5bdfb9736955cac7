/* Options and messages that the subcommands share. */
#ifndef CLI_TERMINAL_ARGUMENTS_H
#define CLI_TERMINAL_ARGUMENTS_H

#include <getopt.h>
#include <stdbool.h>

/* Codes from USAGE_OWN on are free for a subcommand's options. */
enum { USAGE_HELP = 'h', USAGE_VERSION = 256, USAGE_URL, USAGE_JSON, USAGE_OWN };

/* clang-format off */
#define USAGE_URL_OPTION {"url", required_argument, NULL, USAGE_URL}
#define USAGE_JSON_OPTION {"json", no_argument, NULL, USAGE_JSON}
#define USAGE_LAST_OPTIONS \
    {"help", no_argument, NULL, USAGE_HELP}, {"version", no_argument, NULL, USAGE_VERSION}, {0}
/* clang-format on */

#define USAGE_URL_HELP                                                                             \
    "  --url URL     ask the daemon at this address; its token is the URL's token=,\n"             \
    "                else in the file that MILLIMON_TOKEN_FILE names\n"

struct usage {
    const char *help;
    const struct option *options;
    const char *letters; /* for getopt, starting with ":h"; NULL if -h is the only one */
    bool takes_job;
    bool leaves_operands; /* the caller takes them, from optind on */
    /* Results. */
    const char *url, *job;
    bool json;
    int status;
};

enum { USAGE_DONE = 0, USAGE_EXIT = -1 };

/* Handles the shared options, and returns the code of the next other one, with its value in
 * optarg. At the end: USAGE_DONE to go on, or USAGE_EXIT to exit with usage->status. */
int usage_next(struct usage *usage, int argc, char **argv);

/* Reads optarg as a number in a range. Complains and returns false if it is not. */
bool usage_number(const char *command, const char *option, double least, double most, bool whole,
                  double *number);

/* Each prints a line on standard error, safe for a terminal. They return EXIT_USAGE and
 * EXIT_FAILURE. `command` may be NULL. */
__attribute__((format(printf, 2, 3))) int usage_error(const char *command, const char *format, ...);
__attribute__((format(printf, 1, 2))) int usage_failure(const char *format, ...);

#endif
