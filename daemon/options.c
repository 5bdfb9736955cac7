#include "daemon/options.h"

#include <ctype.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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
static bool set(struct options *options, const struct flag *flag, const char *source,
                const char *text)
{
    void *field = (char *)options + flag->offset;
    if (flag->most == 0) {
        *(const char **)field = text;
        if (!text[0])
            log_line(LOG_ERR, "%s is empty; it takes %s", source, flag->argument);
        return text[0];
    }
    char *end = NULL;
    uint64_t number = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)text[0]) || *end || number < flag->least || number > flag->most) {
        log_line(LOG_ERR, "%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not \"%s\"",
                 source, flag->least, flag->most, text);
        return false;
    }
    *(uint64_t *)field = number;
    return true;
}

static bool read_environment(struct options *options, const bool given[FLAG_COUNT])
{
    for (size_t i = 0; i < FLAG_COUNT; i++) {
        char name[NAME_BYTES];
        spell_variable(&flags[i], name);
        const char *text = getenv(name);
        if (!given[i] && text && text[0] && !set(options, &flags[i], name, text))
            return false;
    }
    return true;
}

static bool has_host_and_port(const char *text)
{
    const char *colon = strrchr(text, ':');
    size_t digits = colon ? strspn(colon + 1, "0123456789") : 0;
    return digits > 0 && colon != text && !colon[1 + digits] &&
           strtoul(colon + 1, NULL, 10) <= UINT16_MAX;
}

static bool check(const struct options *options)
{
    if (options->listen && !has_host_and_port(options->listen)) {
        log_line(LOG_ERR, "--listen takes HOST:PORT, such as 127.0.0.1:6455 or [::1]:0, not \"%s\"",
                 options->listen);
        return false;
    }
    if (options->ccs && !has_host_and_port(options->ccs)) {
        log_line(LOG_ERR, "--ccs takes HOST:PORT, such as 127.0.0.1:6456 or [::1]:0, not \"%s\"",
                 options->ccs);
        return false;
    }
    if (!options->tls_cert != !options->tls_key) {
        log_line(LOG_ERR, "--tls-cert and --tls-key go together");
        return false;
    }
    return true;
}

int options_parse(struct options *options, int argc, char **argv)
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
            log_line(LOG_ERR, "see millimond --help");
        if (code < FIRST_FLAG)
            return code == '?' ? EXIT_USAGE : EXIT_SUCCESS;
        given[code - FIRST_FLAG] = true;
        if (!set(options, &flags[code - FIRST_FLAG], names[code - FIRST_FLAG], optarg))
            return EXIT_USAGE;
    }
    if (optind < argc) {
        log_line(LOG_ERR, "unexpected argument \"%s\"; see millimond --help", argv[optind]);
        return EXIT_USAGE;
    }
    return read_environment(options, given) && check(options) ? OPTIONS_RUN : EXIT_USAGE;
}
