/* Reading a subcommand's arguments, and the options that all of them share. */
#ifndef CLI_TERMINAL_ARGUMENTS_H
#define CLI_TERMINAL_ARGUMENTS_H

#include <getopt.h>
#include <stdbool.h>

enum { EXIT_USAGE = 2 };

/* Codes from ARGUMENTS_OWN on are free for a subcommand's options. */
enum {
    ARGUMENTS_HELP = 'h',
    ARGUMENTS_VERSION = 256,
    ARGUMENTS_URL,
    ARGUMENTS_JSON,
    ARGUMENTS_OWN
};

/* clang-format off */
#define ARGUMENTS_URL_OPTION {"url", required_argument, NULL, ARGUMENTS_URL}
#define ARGUMENTS_JSON_OPTION {"json", no_argument, NULL, ARGUMENTS_JSON}
#define ARGUMENTS_LAST_OPTIONS \
    {"help", no_argument, NULL, ARGUMENTS_HELP}, {"version", no_argument, NULL, ARGUMENTS_VERSION}, {0}
/* clang-format on */

#define ARGUMENTS_URL_HELP                                                                         \
    "  --url URL     ask the daemon at this address; its token is the URL's token=,\n"             \
    "                else in the file that MILLIMON_TOKEN_FILE names\n"

struct arguments {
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

enum { ARGUMENTS_DONE = 0, ARGUMENTS_EXIT = -1 };

/* Handles the shared options, and returns the code of the next other one, with its value in
 * optarg. At the end: ARGUMENTS_DONE to go on, or ARGUMENTS_EXIT to exit with arguments->status. */
int arguments_next(struct arguments *arguments, int argc, char **argv);

/* Reads optarg as a number in a range. Complains and returns false if it is not. */
bool arguments_number(const char *command, const char *option, double least, double most,
                      bool whole, double *number);

/* Complains, points to --help and returns EXIT_USAGE. `command` may be NULL. */
__attribute__((format(printf, 2, 3))) int arguments_error(const char *command, const char *format,
                                                          ...);

#endif
