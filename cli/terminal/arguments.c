#include "cli/terminal/arguments.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/terminal/complain.h"
#include "cli/terminal/text.h"

int arguments_error(const char *command, const char *format, ...)
{
    struct text message;
    va_list values;
    va_start(values, format);
    vsnprintf(message.text, sizeof message.text, format, values);
    va_end(values);
    complain("%s; see millimon %s%s--help", message.text, command ? command : "",
             command ? " " : "");
    return EXIT_USAGE;
}

bool arguments_number(const char *command, const char *option, double least, double most,
                      bool whole, double *number)
{
    char *end = NULL;
    *number = strtod(optarg, &end);
    if (end != optarg && !*end && *number >= least && *number <= most &&
        !optarg[strspn(optarg, whole ? "0123456789" : "0123456789.")])
        return true;
    arguments_error(command, "%s takes a %snumber from %.15g to %.15g, not \"%s\"", option,
                    whole ? "whole " : "", least, most, optarg);
    return false;
}

static int leave(struct arguments *arguments, int status)
{
    arguments->status = status;
    return ARGUMENTS_EXIT;
}

static int take_operands(struct arguments *arguments, int argc, char **argv)
{
    if (arguments->takes_job && optind < argc)
        arguments->job = argv[optind++];
    if (optind < argc && !arguments->leaves_operands)
        return leave(arguments,
                     arguments_error(argv[0], "unexpected argument \"%s\"", argv[optind]));
    if (arguments->job && !arguments->job[0])
        return leave(arguments, arguments_error(argv[0], "JOB is empty; it is an id or a name"));
    if (arguments->url && strncmp(arguments->url, "http://", 7) != 0 &&
        strncmp(arguments->url, "https://", 8) != 0)
        return leave(arguments, arguments_error(argv[0], "--url starts with http:// or https://"));
    return ARGUMENTS_DONE;
}

static int refuse(char **argv)
{
    const char *word = argv[optind - 1];
    if (optopt > 0 && optopt < ARGUMENTS_VERSION && strncmp(word, "--", 2) != 0)
        return arguments_error(argv[0], "unknown option -%c", optopt);
    return arguments_error(argv[0], optopt ? "%s takes no value" : "unknown option %s", word);
}

int arguments_next(struct arguments *arguments, int argc, char **argv)
{
    for (;;) {
        int code = getopt_long(argc, argv, arguments->letters ? arguments->letters : ":h",
                               arguments->options, NULL);
        switch (code) {
        case -1:
            return take_operands(arguments, argc, argv);
        case ARGUMENTS_HELP:
            fputs(arguments->help, stdout);
            return leave(arguments, EXIT_SUCCESS);
        case ARGUMENTS_VERSION:
            puts("millimon " MILLIMON_VERSION_STRING);
            return leave(arguments, EXIT_SUCCESS);
        case ARGUMENTS_URL:
            arguments->url = optarg;
            break;
        case ARGUMENTS_JSON:
            arguments->json = true;
            break;
        case ':':
            return leave(arguments, arguments_error(argv[0], "%s needs a value", argv[optind - 1]));
        case '?':
            return leave(arguments, refuse(argv));
        default:
            return code;
        }
    }
}
