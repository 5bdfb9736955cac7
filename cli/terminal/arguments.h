/* Reading a subcommand's arguments, and the options that all of them share. */
#ifndef CLI_TERMINAL_ARGUMENTS_H
#define CLI_TERMINAL_ARGUMENTS_H

#include <stdbool.h>
#include <stddef.h>

enum { EXIT_USAGE = 2 };

#define ARGUMENTS_URL_HELP                                                                         \
    "  --url URL     ask the daemon at this address; its token is the URL's token=,\n"             \
    "                else in the file that MILLIMON_TOKEN_FILE names\n"

/* An option. Its value must pass each check that is set, and goes to each place that is set. */
struct argument {
    const char *name;    /* without the dashes */
    char letter;         /* of its short form */
    bool *flag;          /* it takes no value, and sets this */
    const char *implied; /* its value may be left out, and is then this */
    size_t most_bytes;   /* of a value, which then cannot be empty */
    double least, most;  /* of a number */
    bool whole;
    const char **text;
    double *number;
    /* Returns 0, or the result of arguments_error. */
    int (*take)(void *context, const char *value);
};

struct arguments {
    const char *help;
    const struct argument *options; /* up to one without a name; may be NULL */
    void *context;
    bool takes_url, takes_json, takes_job;
    bool leaves_operands;
    bool ends_at_operand; /* options after the first operand are not ours */
    /* Results. */
    const char *url, *job;
    bool json;
    char **operands; /* up to a NULL */
    int operand_count;
    int status;
};

/* Also serves --help and --version. False means to exit with arguments->status. */
bool arguments_parse(struct arguments *arguments, int argc, char **argv);

/* Complains, points to --help and returns EXIT_USAGE. `command` may be NULL. */
__attribute__((format(printf, 2, 3))) int arguments_error(const char *command, const char *format,
                                                          ...);

#endif
