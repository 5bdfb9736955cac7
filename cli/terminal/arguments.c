#include "cli/terminal/arguments.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands/commands.h"
#include "cli/terminal/text.h"

int usage_error(const char *command, const char *format, ...)
{
    struct text message;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message.text, sizeof message.text, format, arguments);
    va_end(arguments);
    usage_failure("%s; see millimon %s%s--help", message.text, command ? command : "",
                  command ? " " : "");
    return EXIT_USAGE;
}

int usage_failure(const char *format, ...)
{
    struct text message;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message.text, sizeof message.text, format, arguments);
    va_end(arguments);
    text_use_locale();
    fprintf(stderr, "millimon: %s\n", text_safe(message.text, INT_MAX).text);
    return EXIT_FAILURE;
}

bool usage_number(const char *command, const char *option, double least, double most, bool whole,
                  double *number)
{
    char *end = NULL;
    *number = strtod(optarg, &end);
    if (end != optarg && !*end && *number >= least && *number <= most &&
        !optarg[strspn(optarg, whole ? "0123456789" : "0123456789.")])
        return true;
    usage_error(command, "%s takes a %snumber from %.15g to %.15g, not \"%s\"", option,
                whole ? "whole " : "", least, most, optarg);
    return false;
}

static int leave(struct usage *usage, int status)
{
    usage->status = status;
    return USAGE_EXIT;
}

static int take_operands(struct usage *usage, int argc, char **argv)
{
    if (usage->takes_job && optind < argc)
        usage->job = argv[optind++];
    if (optind < argc && !usage->leaves_operands)
        return leave(usage, usage_error(argv[0], "unexpected argument \"%s\"", argv[optind]));
    if (usage->job && !usage->job[0])
        return leave(usage, usage_error(argv[0], "JOB is empty; it is an id or a name"));
    if (usage->url && strncmp(usage->url, "http://", 7) != 0 &&
        strncmp(usage->url, "https://", 8) != 0)
        return leave(usage, usage_error(argv[0], "--url starts with http:// or https://"));
    return USAGE_DONE;
}

static int refuse(char **argv)
{
    const char *word = argv[optind - 1];
    if (optopt > 0 && optopt < USAGE_VERSION && strncmp(word, "--", 2) != 0)
        return usage_error(argv[0], "unknown option -%c", optopt);
    return usage_error(argv[0], optopt ? "%s takes no value" : "unknown option %s", word);
}

int usage_next(struct usage *usage, int argc, char **argv)
{
    for (;;) {
        int code =
            getopt_long(argc, argv, usage->letters ? usage->letters : ":h", usage->options, NULL);
        switch (code) {
        case -1:
            return take_operands(usage, argc, argv);
        case USAGE_HELP:
            fputs(usage->help, stdout);
            return leave(usage, EXIT_SUCCESS);
        case USAGE_VERSION:
            puts("millimon " MILLIMON_VERSION_STRING);
            return leave(usage, EXIT_SUCCESS);
        case USAGE_URL:
            usage->url = optarg;
            break;
        case USAGE_JSON:
            usage->json = true;
            break;
        case ':':
            return leave(usage, usage_error(argv[0], "%s needs a value", argv[optind - 1]));
        case '?':
            return leave(usage, refuse(argv));
        default:
            return code;
        }
    }
}
