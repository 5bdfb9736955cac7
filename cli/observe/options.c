#include "cli/observe/options.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "cli/files/pattern.h"
#include "cli/terminal/arguments.h"
#include "cli/terminal/format.h"
#include "proto/frames/frame.h"

#define SHARED_HELP                                                                                \
    "  --sample[=HZ]   profile it: sample its stacks HZ times a CPU-second (default: 199)\n"       \
    "  --name NAME     the job's name (default: MILLIMON_JOB, else the program's)\n"               \
    "  --interval S    seconds between samples of memory and I/O, 0.01 to 3600 (default: 1)\n"     \
    "  --stall S       seconds without progress after which its stacks are kept (default: 10)\n"   \
    "  --no-command-lines\n"                                                                       \
    "                  record no process's arguments, which may hold secrets\n"                    \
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
    "run.\n\n"
    "  --diagnose      find the line of a leak, a crash, a wait or a hung MPI call, and every\n"
    "                  child's status, by preloading a library; it includes --sample\n" SHARED_HELP
    "MILLIMON_SAMPLE_METHOD=timer samples without perf events.\n\n"
    "Examples:\n"
    "  millimon run -- make -j8\n"
    "  millimon run --diagnose -- ./simulate\n"
    "  millimon run --name reco --interval 0.2 -- ./reconstruct run42.dat\n"
    "  mpirun millimon run --prmon usage-%h-%r -- ./simulate\n";

static const char watch_help[] =
    "usage: millimon watch --pid PID [OPTION]...\n\n"
    "Measures a running process with its descendants until it ends. Ctrl-C stops watching and\n"
    "leaves the process alone.\n\n"
    "  --pid PID       the process\n" SHARED_HELP "\nExamples:\n"
    "  millimon watch --pid 4242 --sample\n"
    "  millimon watch --pid \"$(pgrep -o simulate)\" --prmon usage\n";

static bool is_pattern(const char *pattern)
{
    char path[PATH_MAX];
    return !pattern || (*pattern && pattern_expand(pattern, "", 0, path) != -EINVAL);
}

static bool is_digits(const char *word)
{
    return *word && !word[strspn(word, "0123456789")];
}

/* `words` follow the options. */
static int check(const struct options *options, bool watches, const char *command, char **words)
{
    bool number_follows = words[0] && is_digits(words[0]);
    if (!is_pattern(options->prmon) || !is_pattern(options->output))
        return arguments_error(
            command, "%s takes a path, in which only %%h, %%r and %%%% stand for something",
            is_pattern(options->prmon) ? "--output" : "--prmon");
    if (number_follows && strcmp(words[-1], "--sample") == 0)
        return arguments_error(command, "a rate is written --sample=%s", words[0]);
    if (watches && options->diagnoses)
        return arguments_error(command, "--diagnose preloads a library, which only run can do");
    if (number_follows && watches && !options->pid)
        return arguments_error(command, "a process is written --pid %s", words[0]);
    if (watches && words[0])
        return arguments_error(command, "unexpected argument \"%s\"", words[0]);
    if (watches && !options->pid)
        return arguments_error(command, "--pid is required");
    return watches || words[0] ? 0 : arguments_error(command, "no command to run");
}

bool options_parse(struct options *options, bool watches, int argc, char **argv, int *status)
{
    *options = (struct options){0};
    double pid = 0, sample_hz = 0, interval_s = 1, stall_s = 10;
    struct figure default_hz = format_figure("%d", SAMPLER_DEFAULT_HZ);
    /* `run` takes all but the first. */
    const struct argument known[] = {
        {"pid", .least = 1, .most = INT_MAX, .whole = true, .number = &pid},
        {"sample", .implied = default_hz.text, .least = 1, .most = SAMPLER_MAX_HZ, .whole = true,
         .number = &sample_hz},
        {"name", .most_bytes = FRAME_MAX_TEXT_BYTES, .text = &options->name},
        {"interval", .least = 0.01, .most = 3600, .number = &interval_s},
        {"stall", .least = 0.1, .most = 1e7, .number = &stall_s},
        {"no-command-lines", .flag = &options->hides_commands},
        {"diagnose", .flag = &options->diagnoses},
        {"prmon", .text = &options->prmon},
        {"output", .text = &options->output},
        {"quiet", .flag = &options->quiet},
        {0},
    };
    struct arguments arguments = {.help = watches ? watch_help : run_help,
                                  .options = known + !watches,
                                  .leaves_operands = true,
                                  .ends_at_operand = true};
    bool parsed = arguments_parse(&arguments, argc, argv);
    options->pid = (pid_t)pid;
    options->sample_hz = options->diagnoses && !sample_hz ? SAMPLER_DEFAULT_HZ : (int)sample_hz;
    options->stall_ns = (int64_t)(stall_s * (double)NS_PER_S);
    options->interval_ns = (int64_t)(interval_s * (double)NS_PER_S);
    options->command = arguments.operands;
    *status = parsed ? check(options, watches, argv[0], arguments.operands) : arguments.status;
    return parsed && *status == 0;
}
