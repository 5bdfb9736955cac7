#include "cli/observe/options.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "cli/observe/prmon.h"
#include "cli/observe/sampler/sampler.h"
#include "cli/terminal/arguments.h"

#define SHARED_HELP                                                                                \
    "  --sample[=HZ]   profile it: sample its stacks HZ times a CPU-second (default: 199)\n"       \
    "  --name NAME     the job's name (default: MILLIMON_JOB, else the program's)\n"               \
    "  --interval S    seconds between samples of memory and I/O, 0.01 to 3600 (default: 1)\n"     \
    "  --prmon PREFIX  also write PREFIX.txt and PREFIX.json as prmon does;\n"                     \
    "                  %h stands for the host and %r for the rank\n"                               \
    "  --output DIR    keep a report in DIR that outlives a kill of job and daemon;\n"             \
    "                  millimon report DIR reads it. %h and %r as above\n"                         \
    "  --quiet         print neither the dashboard's address nor the report\n\n"                   \
    "MILLIMON_CPU_METHOD=polling does without context-switch records.\n"

static const char run_help[] =
    "usage: millimon run [OPTION]... [--] COMMAND [ARGUMENT]...\n\n"
    "Runs a command and measures it with all its descendants. Exits with the command's status:\n"
    "128 + N if signal N killed it, 127 if it was not found, 126 if it could not be "
    "run.\n\n" SHARED_HELP "MILLIMON_SAMPLE_METHOD=timer samples without perf events.\n\n"
    "Examples:\n"
    "  millimon run -- make -j8\n"
    "  millimon run --name reco --interval 0.2 -- ./reconstruct run42.dat\n"
    "  mpirun millimon run --prmon usage-%h-%r -- ./simulate\n";

static const char watch_help[] =
    "usage: millimon watch --pid PID [OPTION]...\n\n"
    "Measures a running process with its descendants until it ends. Ctrl-C stops watching and\n"
    "leaves the process alone.\n\n"
    "  --pid PID       the process\n" SHARED_HELP "\nExamples:\n"
    "  millimon watch --pid 4242 --sample\n"
    "  millimon watch --pid \"$(pgrep -o simulate)\" --prmon usage\n";

enum {
    OPTION_PID = ARGUMENTS_OWN,
    OPTION_SAMPLE,
    OPTION_NAME,
    OPTION_INTERVAL,
    OPTION_PRMON,
    OPTION_OUTPUT,
    OPTION_QUIET
};

/* `run` takes all but the first. */
static const struct option known[] = {
    {"pid", required_argument, NULL, OPTION_PID},
    {"sample", optional_argument, NULL, OPTION_SAMPLE},
    {"name", required_argument, NULL, OPTION_NAME},
    {"interval", required_argument, NULL, OPTION_INTERVAL},
    {"prmon", required_argument, NULL, OPTION_PRMON},
    {"output", required_argument, NULL, OPTION_OUTPUT},
    {"quiet", no_argument, NULL, OPTION_QUIET},
    ARGUMENTS_LAST_OPTIONS,
};

static bool take_value(struct options *options, const char *command, int code)
{
    double number = 0;
    char path[PATH_MAX];
    if (code == OPTION_PID) {
        bool valid = arguments_number(command, "--pid", 1, INT_MAX, true, &number);
        options->pid = valid ? (pid_t)number : 0;
        return valid;
    }
    if (code == OPTION_SAMPLE) {
        number = SAMPLER_DEFAULT_HZ;
        bool valid =
            !optarg || arguments_number(command, "--sample", 1, SAMPLER_MAX_HZ, true, &number);
        options->sample_hz = valid ? (int)number : 0;
        return valid;
    }
    if (code == OPTION_INTERVAL) {
        bool valid = arguments_number(command, "--interval", 0.01, 3600, false, &number);
        options->interval_ns = valid ? (int64_t)(number * (double)NS_PER_S) : 0;
        return valid;
    }
    if (code == OPTION_NAME) {
        options->name = optarg;
        return (*optarg && strlen(optarg) <= FRAME_MAX_TEXT_BYTES) ||
               !arguments_error(command, "--name takes 1 to %d bytes", FRAME_MAX_TEXT_BYTES);
    }
    *(code == OPTION_PRMON ? &options->prmon : &options->output) = optarg;
    return (*optarg && prmon_expand(optarg, "", 0, path) != -EINVAL) ||
           !arguments_error(command,
                            "%s takes a path, in which only %%h, %%r and %%%% stand for something",
                            code == OPTION_PRMON ? "--prmon" : "--output");
}

static int take_option(struct options *options, bool watches, int code, char **argv)
{
    switch (code) {
    case ARGUMENTS_HELP:
        return fputs(watches ? watch_help : run_help, stdout) < 0 || fflush(stdout);
    case ARGUMENTS_VERSION:
        return puts("millimon " MILLIMON_VERSION_STRING) < 0 || fflush(stdout);
    case ':':
        return arguments_error(argv[0], "%s needs a value", argv[optind - 1]);
    case '?':
        if (optopt > 0 && optopt < ARGUMENTS_VERSION && optopt != ARGUMENTS_HELP)
            return arguments_error(argv[0], "unknown option \"-%c\"", optopt);
        return arguments_error(argv[0], "unknown option \"%s\"", argv[optind - 1]);
    case OPTION_QUIET:
        options->quiet = true;
        return -1;
    default:
        return take_value(options, argv[0], code) ? -1 : EXIT_USAGE;
    }
}

static bool is_digits(const char *word)
{
    return *word && !word[strspn(word, "0123456789")];
}

bool options_parse(struct options *options, bool watches, int argc, char **argv, int *status)
{
    *options = (struct options){.interval_ns = NS_PER_S};
    opterr = 0;
    /* The "+" stops at the command, whose own options are not ours. */
    for (int code; (code = getopt_long(argc, argv, "+:h", known + !watches, NULL)) != -1;)
        if ((*status = take_option(options, watches, code, argv)) >= 0)
            return false;
    options->command = argv + optind;
    *status = 0;
    bool number_follows = optind < argc && is_digits(argv[optind]);
    if (number_follows && strcmp(argv[optind - 1], "--sample") == 0)
        *status = arguments_error(argv[0], "a rate is written --sample=%s", argv[optind]);
    else if (number_follows && watches && !options->pid)
        *status = arguments_error(argv[0], "a process is written --pid %s", argv[optind]);
    else if (watches && optind < argc)
        *status = arguments_error(argv[0], "unexpected argument \"%s\"", argv[optind]);
    else if (watches && !options->pid)
        *status = arguments_error(argv[0], "--pid is required");
    else if (!watches && optind == argc)
        *status = arguments_error(argv[0], "no command to run");
    return *status == 0;
}
