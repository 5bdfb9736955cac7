#include "daemon/options.h"

#include <ctype.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/decimal.h"
#include "daemon/log.h"

#define NUMBER_MAX UINT64_C(1000000000000)
#define DAYS_MAX 1000000

#define TEXT(field, argument, help)                                                                \
    {                                                                                              \
#field, argument, help, offsetof(struct options, field), 0, 0                              \
    }
#define LIMIT(field, initial, help)                                                                \
    {"max_" #field, "N", help " (" #initial ")", offsetof(struct options, limits.field), 1,        \
     NUMBER_MAX},

static const struct flag {
    const char *field, *argument, *help;
    size_t offset;
    uint64_t least, most; /* most is 0 for text */
} flags[] = {TEXT(socket, "PATH", "where programs report (this user's own)"),
             TEXT(listen, "HOST:PORT", "where HTTP is served; port 0 picks one (127.0.0.1:6455)"),
             TEXT(state_dir, "DIR", "where history is kept (~/.local/state/millimon/HOST)"),
             TEXT(token_file, "FILE", "the token that HTTP requires; needed beyond loopback"),
             TEXT(tls_cert, "FILE", "serve HTTPS with this PEM certificate"),
             TEXT(tls_key, "FILE", "and this PEM key"),
             TEXT(cors_origin, "ORIGIN", "the one other site whose pages may read replies"),
             TEXT(ccs, "HOST:PORT", "answer Charm++'s live summary requests; loopback only (off)"),
             {"exit_when_idle", "SECONDS", "exit after so long without a job or a request",
              offsetof(struct options, exit_when_idle), 0, NUMBER_MAX},
             {"retain_days", "N", "remove ended jobs and benchmark results after so many days (30)",
              offsetof(struct options, retain_days), 0, DAYS_MAX},
             LIMITS(LIMIT)};

enum { FLAG_COUNT = sizeof flags / sizeof flags[0], NAME_BYTES = 48, FIRST_FLAG = 256 };
enum { EXIT_USAGE = 2 };

static void spell_flag(const struct flag *flag, char name[NAME_BYTES])
{
    snprintf(name, NAME_BYTES, "--%s", flag->field);
    for (char *at = name; (at = strchr(at, '_'));)
        *at = '-';
}

static void spell_variable(const struct flag *flag, char name[NAME_BYTES])
{
    snprintf(name, NAME_BYTES, "MILLIMON_%s", flag->field);
    for (char *at = name; *at; at++)
        *at = (char)toupper((unsigned char)*at);
}

static void print_help(void)
{
    puts("usage: millimond [OPTION]...\n\n"
         "Collects measurements from programs on this machine and serves them over HTTP.\n");
    for (size_t i = 0; i < FLAG_COUNT; i++) {
        char name[NAME_BYTES];
        spell_flag(&flags[i], name);
        printf("  %s %-*s %s\n", name, 28 - (int)strlen(name), flags[i].argument, flags[i].help);
    }
    puts("  --help, --version\n\n"
         "Each option can be set in the environment too: --state-dir is MILLIMON_STATE_DIR.\n"
         "Example: millimond & ./my-job; curl 'localhost:6455/summary?format=double'");
}

/* `source` is the flag or variable, for the message. */
static void set(struct options *options, const struct flag *flag, const char *source,
                const char *text)
{
    void *field = (char *)options + flag->offset;
    uint64_t *number = field;
    if (flag->most == 0 && !text[0])
        log_exit(EXIT_USAGE, "%s is empty; it takes %s", source, flag->argument);
    if (flag->most == 0)
        *(const char **)field = text;
    else if (decimal_parse(text, number) != 0 || *number < flag->least || *number > flag->most)
        log_exit(EXIT_USAGE, "%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not \"%s\"",
                 source, flag->least, flag->most, text);
}

static void read_environment(struct options *options, const bool given[FLAG_COUNT])
{
    for (size_t i = 0; i < FLAG_COUNT; i++) {
        char name[NAME_BYTES];
        spell_variable(&flags[i], name);
        const char *text = getenv(name);
        if (!given[i] && text && text[0])
            set(options, &flags[i], name, text);
    }
}

static void check_address(const char *flag, const char *text, const char *example)
{
    const char *colon = text ? strrchr(text, ':') : NULL;
    uint64_t port = 0;
    if (text &&
        (!colon || colon == text || decimal_parse(colon + 1, &port) != 0 || port > UINT16_MAX))
        log_exit(EXIT_USAGE, "%s takes HOST:PORT, such as %s or [::1]:0, not \"%s\"", flag, example,
                 text);
}

void options_parse(struct options *options, int argc, char **argv)
{
    char names[FLAG_COUNT][NAME_BYTES];
    bool given[FLAG_COUNT] = {false};
    struct option table[FLAG_COUNT + 3] = {{"help", no_argument, NULL, 'h'},
                                           {"version", no_argument, NULL, 'V'}};
    for (size_t i = 0; i < FLAG_COUNT; i++) {
        spell_flag(&flags[i], names[i]);
        table[i + 2] = (struct option){names[i] + 2, required_argument, NULL, FIRST_FLAG + (int)i};
    }

    *options = (struct options){.retain_days = 30, .limits = LIMITS_DEFAULT};
    for (int code = 0; (code = getopt_long(argc, argv, "h", table, NULL)) != -1;) {
        if (code == 'h')
            print_help();
        if (code == 'V')
            puts("millimond " MILLIMON_VERSION_STRING);
        if (code == '?')
            log_exit(EXIT_USAGE, "see millimond --help");
        if (code < FIRST_FLAG)
            exit(EXIT_SUCCESS);
        given[code - FIRST_FLAG] = true;
        set(options, &flags[code - FIRST_FLAG], names[code - FIRST_FLAG], optarg);
    }
    if (optind < argc)
        log_exit(EXIT_USAGE, "unexpected argument \"%s\"; see millimond --help", argv[optind]);
    options->listen_was_typed = options->listen != NULL;
    options->ccs_was_typed = options->ccs != NULL;
    read_environment(options, given);
    check_address("--listen", options->listen, "127.0.0.1:6455");
    check_address("--ccs", options->ccs, "127.0.0.1:6456");
    if (!options->tls_cert != !options->tls_key)
        log_exit(EXIT_USAGE, "--tls-cert and --tls-key go together");
}
