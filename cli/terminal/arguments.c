#include "cli/terminal/arguments.h"

#include <assert.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/terminal/complain.h"
#include "cli/terminal/text.h"

#define VERSION_LINE "millimon " MILLIMON_VERSION_STRING "\n"

/* Codes below the first are letters. */
enum { FIRST_CODE = 256, MOST_OPTIONS = 32 };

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

static int take_value(const struct argument *option, const char *command, const char *value,
                      void *context)
{
    char *end = NULL;
    double number = strtod(value, &end);
    const char *digits = value + (option->least < 0 && value[0] == '-');
    bool in_range = end != value && !*end && number >= option->least && number <= option->most &&
                    !digits[strspn(digits, option->whole ? "0123456789" : "0123456789.")];
    if (option->most > 0 && !in_range)
        return arguments_error(command, "--%s takes a %snumber from %.15g to %.15g, not \"%s\"",
                               option->name, option->whole ? "whole " : "", option->least,
                               option->most, value);
    if (option->most_bytes && !value[0])
        return arguments_error(command, "--%s is empty", option->name);
    if (option->most_bytes && strlen(value) > option->most_bytes)
        return arguments_error(command, "--%s takes at most %zu bytes", option->name,
                               option->most_bytes);
    if (option->flag)
        *option->flag = true;
    if (option->text)
        *option->text = value;
    if (option->number)
        *option->number = number;
    return option->take ? option->take(context, value) : 0;
}

static int take_operands(struct arguments *arguments, int argc, char **argv)
{
    if (arguments->takes_job && optind < argc)
        arguments->job = argv[optind++];
    arguments->operands = argv + optind;
    arguments->operand_count = argc - optind;
    if (optind < argc && !arguments->leaves_operands)
        return arguments_error(argv[0], "unexpected argument \"%s\"", argv[optind]);
    if (arguments->job && !arguments->job[0])
        return arguments_error(argv[0], "JOB is empty; it is an id or a name");
    if (arguments->url && strncmp(arguments->url, "http://", 7) != 0 &&
        strncmp(arguments->url, "https://", 8) != 0)
        return arguments_error(argv[0], "--url starts with http:// or https://");
    return 0;
}

static int refuse(int code, char **argv)
{
    const char *word = argv[optind - 1];
    if (code == ':')
        return arguments_error(argv[0], "%s needs a value", word);
    if (optopt > 0 && optopt < FIRST_CODE && strncmp(word, "--", 2) != 0)
        return arguments_error(argv[0], "unknown option -%c", optopt);
    return arguments_error(argv[0], optopt ? "%s takes no value" : "unknown option %s", word);
}

/* A subcommand's options, as getopt_long wants them. */
struct known {
    struct argument options[MOST_OPTIONS];
    struct option longs[MOST_OPTIONS + 1];
    char letters[2 * MOST_OPTIONS + 4];
    int count;
};

static void add(struct known *known, struct argument option)
{
    assert(known->count < MOST_OPTIONS);
    int value = option.flag ? no_argument : option.implied ? optional_argument : required_argument;
    int code = option.letter ? option.letter : FIRST_CODE + known->count;
    if (option.letter)
        sprintf(strchr(known->letters, '\0'), option.flag ? "%c" : "%c:", option.letter);
    known->longs[known->count] = (struct option){option.name, value, NULL, code};
    known->options[known->count++] = option;
}

static int take_option(const struct known *known, int code, char **argv, void *context)
{
    for (int i = 0; i < known->count; i++) {
        const struct argument *option = &known->options[i];
        const char *value = option->flag ? "" : optarg ? optarg : option->implied;
        if (known->longs[i].val == code)
            return take_value(option, argv[0], value, context);
    }
    return refuse(code, argv);
}

bool arguments_parse(struct arguments *arguments, int argc, char **argv)
{
    bool help = false, version = false;
    struct known known = {0};
    stpcpy(known.letters, arguments->ends_at_operand ? "+:" : ":");
    for (const struct argument *option = arguments->options; option && option->name; option++)
        add(&known, *option);
    if (arguments->takes_url)
        add(&known, (struct argument){"url", .text = &arguments->url});
    if (arguments->takes_json)
        add(&known, (struct argument){"json", .flag = &arguments->json});
    add(&known, (struct argument){"help", 'h', .flag = &help});
    add(&known, (struct argument){"version", .flag = &version});

    for (int code; (code = getopt_long(argc, argv, known.letters, known.longs, NULL)) != -1;) {
        arguments->status = take_option(&known, code, argv, arguments->context);
        if (help || version)
            arguments->status =
                fputs(help ? arguments->help : VERSION_LINE, stdout) < 0 || fflush(stdout);
        if (help || version || arguments->status)
            return false;
    }
    arguments->status = take_operands(arguments, argc, argv);
    return arguments->status == 0;
}
