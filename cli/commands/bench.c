/* The arguments of millimon bench. */
#include <errno.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/bench/session.h"
#include "cli/commands/commands.h"
#include "cli/terminal/arguments.h"

static const char help[] =
    "usage: millimon bench [OPTION]... SUITE.json\n"
    "       millimon bench [OPTION]... --command A [--command B]...\n\n"
    "Runs variants in turns, and gives their wall time, CPU time and peak memory, with\n"
    "the ratio to the first and its confidence interval.\n\n"
    "  --command COMMAND     a variant, run by the shell in this folder\n"
    "  --kernel REGION       with --command: measure this region, not the whole process\n"
    "  --runs N              measured runs of each variant (20)\n"
    "  --warmup N            runs of each before those (1)\n"
    "  --timeout S           the limit for each step that has none of its own\n"
    "  --fail-above PERCENT  exit with 1 if a whole interval lies above this increase\n"
    "  --fail-on METRICS     what is judged: any of wall,cpu,memory (wall)\n"
    "  --compile-only        stop each instance of a suite after its compile step\n"
    "  --base DIR            where a suite's scratch folders go (TMPDIR)\n"
    "  --name NAME           the name that the result is stored under\n"
    "  --label TEXT          stored with it: a commit, for example\n"
    "  --no-store            do not hand the result to the daemon\n"
    "  --json                print the result as JSON\n\n"
    "Examples:\n"
    "  millimon bench --command './old input' --command './new input'\n"
    "  millimon bench suite.json --fail-above 5 --label \"$(git rev-parse --short HEAD)\"\n";

enum {
    COMMAND = ARGUMENTS_OWN,
    KERNEL,
    RUNS,
    WARMUP,
    TIMEOUT,
    FAIL_ABOVE,
    FAIL_ON,
    COMPILE_ONLY,
    BASE,
    NAME,
    LABEL,
    NO_STORE
};
enum { PERCENT_MOST = 1000000 };

static const struct option options[] = {
    {"command", required_argument, NULL, COMMAND},
    {"kernel", required_argument, NULL, KERNEL},
    {"runs", required_argument, NULL, RUNS},
    {"warmup", required_argument, NULL, WARMUP},
    {"timeout", required_argument, NULL, TIMEOUT},
    {"fail-above", required_argument, NULL, FAIL_ABOVE},
    {"fail-on", required_argument, NULL, FAIL_ON},
    {"compile-only", no_argument, NULL, COMPILE_ONLY},
    {"base", required_argument, NULL, BASE},
    {"name", required_argument, NULL, NAME},
    {"label", required_argument, NULL, LABEL},
    {"no-store", no_argument, NULL, NO_STORE},
    ARGUMENTS_JSON_OPTION,
    ARGUMENTS_LAST_OPTIONS,
};

struct request {
    const char *commands[VARIANTS_MOST];
    int command_count;
    const char *kernel, *name;
    double runs, warmup; /* NAN leaves them to the suite */
    struct suite_path suite_base;
    struct bench bench;
    struct delivery delivery;
};

static bool take_text(const char *option, size_t most_bytes, const char **text)
{
    *text = optarg;
    if (!optarg[0])
        arguments_error("bench", "%s is empty", option);
    else if (strlen(optarg) > most_bytes)
        arguments_error("bench", "%s takes at most %zu bytes", option, most_bytes);
    else
        return true;
    return false;
}

static bool take_metrics(struct gate *gate)
{
    memset(gate->judges, 0, sizeof gate->judges);
    for (const char *word = optarg;; word++) {
        size_t length = strcspn(word, ",");
        int metric = 0;
        while (metric < METRIC_COUNT && (strncmp(metric_names[metric].option, word, length) != 0 ||
                                         metric_names[metric].option[length]))
            metric++;
        if (metric == METRIC_COUNT) {
            arguments_error("bench", "--fail-on takes any of wall,cpu,memory, not \"%s\"", optarg);
            return false;
        }
        gate->judges[metric] = true;
        if (!*(word += length))
            return true;
    }
}

static bool take_option(struct request *request, int code)
{
    struct bench *bench = &request->bench;
    switch (code) {
    case COMMAND:
        if (request->command_count < VARIANTS_MOST)
            return take_text("--command", SIZE_MAX, &request->commands[request->command_count++]);
        arguments_error("bench", "at most %d commands can be compared", VARIANTS_MOST);
        return false;
    case KERNEL:
        return take_text("--kernel", NAME_MOST_BYTES, &request->kernel);
    case RUNS:
        return arguments_number("bench", "--runs", 1, RUNS_MOST, true, &request->runs);
    case WARMUP:
        return arguments_number("bench", "--warmup", 0, RUNS_MOST, true, &request->warmup);
    case TIMEOUT:
        return arguments_number("bench", "--timeout", 0.001, TIMEOUT_MOST_S, false,
                                &bench->timeout_s);
    case FAIL_ABOVE:
        return arguments_number("bench", "--fail-above", 0, PERCENT_MOST, false,
                                &bench->gate.percent);
    case FAIL_ON:
        return take_metrics(&bench->gate);
    case BASE:
        return take_text("--base", PATH_MAX - 1, &bench->base);
    case NAME:
        return take_text("--name", NAME_MOST_BYTES, &request->name);
    case LABEL:
        return take_text("--label", NAME_MOST_BYTES, &request->delivery.label);
    case COMPILE_ONLY:
        bench->compile_only = true;
        return true;
    default:
        request->delivery.store = false;
        return true;
    }
}

static int check_request(const struct request *request, int operand_count)
{
    if (operand_count + (request->command_count > 0) != 1)
        return arguments_error("bench", "bench takes either one suite file or --command, with each "
                                        "command in quotes");
    if (operand_count && request->kernel)
        return arguments_error("bench",
                               "--kernel belongs to --command; a suite names its own kernels");
    if (!operand_count && (request->bench.compile_only || request->bench.base))
        return arguments_error("bench", "--compile-only and --base belong to a suite file");
    return EXIT_SUCCESS;
}

static int compare(struct request *request, struct suite *suite)
{
    struct bench *bench = &request->bench;
    bench->suite = suite;
    if (request->name)
        snprintf(suite->name, sizeof suite->name, "%s", request->name);
    suite->runs = isnan(request->runs) ? suite->runs : (int)request->runs;
    suite->warmup = isnan(request->warmup) ? suite->warmup : (int)request->warmup;
    if (!bench->base && suite->base) {
        request->suite_base = suite_path(suite, suite->base);
        bench->base = request->suite_base.text;
    } else if (!bench->base) {
        bench->base = scratch_default_base();
    }
    for (int i = 0; i < suite->instance_count; i++)
        if (instance_executes(bench, &suite->instances[i]))
            bench->gate.comparisons += suite->instances[i].variant_count - 1;

    /* A gate that cannot close must not pass for one. */
    bool gates = !isnan(bench->gate.percent) && !bench->compile_only;
    if (gates && !bench->gate.comparisons)
        return arguments_error("bench", "--fail-above needs two variants or commands to compare");
    if (gates && suite->runs < 2)
        return arguments_error("bench", "--fail-above needs at least 2 runs for an interval");
    return session_run(bench, &request->delivery);
}

int command_bench(int argc, char **argv)
{
    struct request request = {.runs = NAN,
                              .warmup = NAN,
                              .bench.gate = {.percent = NAN, .judges[METRIC_WALL] = true},
                              .delivery.store = true};
    struct arguments arguments = {.help = help, .options = options, .leaves_operands = true};
    for (int code; (code = arguments_next(&arguments, argc, argv)) != ARGUMENTS_DONE;) {
        if (code == ARGUMENTS_EXIT)
            return arguments.status;
        if (!take_option(&request, code))
            return EXIT_USAGE;
    }
    request.delivery.json = arguments.json;
    int status = check_request(&request, argc - optind);
    if (status)
        return status;
    if (!request.command_count && strchr(argv[optind], ' ') && access(argv[optind], F_OK) < 0)
        return arguments_error("bench", "there is no suite file \"%s\"; a command needs --command",
                               argv[optind]);

    struct suite suite;
    int error = request.command_count ? suite_of_commands(&suite, request.commands,
                                                          request.command_count, request.kernel)
                                      : suite_read(&suite, argv[optind]);
    status = error == -EINVAL ? EXIT_USAGE : error ? EXIT_FAILURE : compare(&request, &suite);
    suite_free(&suite);
    return status;
}
