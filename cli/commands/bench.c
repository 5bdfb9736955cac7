/* millimon bench: one comparison, from its arguments to its stored result. */
#include <errno.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/bench/interrupt.h"
#include "cli/bench/result.h"
#include "cli/commands/commands.h"
#include "cli/terminal/arguments.h"
#include "cli/terminal/complain.h"
#include "common/alloc.h"
#include "common/clock.h"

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

enum { PERCENT_MOST = 1000000 };

struct request {
    const char *commands[BENCHMARK_MAX_VARIANTS];
    int command_count;
    const char *kernel, *name;
    double runs, warmup; /* NAN leaves them to the suite */
    struct bench bench;
    bool json, no_store;
};

static int take_command(void *context, const char *command)
{
    struct request *request = context;
    if (request->command_count == BENCHMARK_MAX_VARIANTS)
        return arguments_error("bench", "at most %d commands can be compared",
                               BENCHMARK_MAX_VARIANTS);
    request->commands[request->command_count++] = command;
    return 0;
}

static int take_metrics(void *request, const char *list)
{
    static const char *const names[METRIC_COUNT] = {"wall", "cpu", "memory"};
    struct gate *gate = &((struct request *)request)->bench.gate;
    memset(gate->judges, 0, sizeof gate->judges);
    for (const char *word = list;; word++) {
        size_t length = strcspn(word, ",");
        int metric = 0;
        while (metric < METRIC_COUNT &&
               (strncmp(names[metric], word, length) != 0 || names[metric][length]))
            metric++;
        if (metric == METRIC_COUNT)
            return arguments_error("bench", "--fail-on takes any of wall,cpu,memory, not \"%s\"",
                                   list);
        gate->judges[metric] = true;
        if (!*(word += length))
            return 0;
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

static int run_instances(struct bench *bench, bool with_figures)
{
    int status = EXIT_SUCCESS;
    for (int i = 0; i < bench->suite.instance_count && !interrupt_pending(); i++) {
        instance_run(bench, &bench->suite.instances[i], &bench->outcomes[i]);
        if (interrupt_pending() && bench->outcomes[i].step != STEP_CLOSE)
            break;
        if (result_show(bench, i, with_figures))
            status = EXIT_FAILURE;
    }
    return status;
}

/* After an interrupt it cleans up and dies of the signal. */
static int run_suite(struct request *request)
{
    int error = interrupt_hold();
    if (error)
        return complain("cannot watch for signals: %s", strerror(-error));
    struct bench *bench = &request->bench;
    bench->start_ms = clock_read_ns(CLOCK_REALTIME) / NS_PER_MS;
    gethostname(bench->host, sizeof bench->host - 1);
    bench->outcomes = alloc_zeroed((size_t)bench->suite.instance_count, sizeof *bench->outcomes);
    struct failed_step failure = {0};
    /* Plain commands run as they would in the shell, unless a kernel is wanted. */
    if (bench->suite.folder[0] || request->kernel)
        error = region_timing_start(&bench->timing, &failure);
    int status = error ? EXIT_FAILURE : run_instances(bench, !request->json);
    if (error && !interrupt_pending())
        complain("%s", failure.cause);
    if (region_timing_stop(&bench->timing, &failure) != 0)
        status = complain("%s", failure.cause);
    bool is_whole = !error && !interrupt_pending();
    interrupt_release(); /* a container's first process outlives the signal */
    if (is_whole && request->json)
        result_print_json(bench);
    fflush(stdout);
    if (is_whole && !request->no_store)
        result_store(bench);
    free(bench->outcomes);
    return is_whole ? status : EXIT_FAILURE;
}

static int compare(struct request *request)
{
    struct bench *bench = &request->bench;
    struct suite *suite = &bench->suite;
    if (request->name)
        snprintf(suite->name, sizeof suite->name, "%s", request->name);
    suite->runs = isnan(request->runs) ? suite->runs : (int)request->runs;
    suite->warmup = isnan(request->warmup) ? suite->warmup : (int)request->warmup;
    if (!bench->base)
        bench->base = suite->base.text[0] ? suite->base.text : scratch_default_base();
    for (int i = 0; i < suite->instance_count; i++)
        if (instance_executes(bench, &suite->instances[i]))
            bench->gate.comparisons += suite->instances[i].variant_count - 1;

    /* A gate that cannot close must not pass for one. */
    bool gates = !isnan(bench->gate.percent) && !bench->compile_only;
    if (gates && !bench->gate.comparisons)
        return arguments_error("bench", "--fail-above needs two variants or commands to compare");
    if (gates && suite->runs < 2)
        return arguments_error("bench", "--fail-above needs at least 2 runs for an interval");
    return run_suite(request);
}

/* `path` is NULL for plain commands. */
static int carry_out(struct request *request, const char *path)
{
    if (path && strchr(path, ' ') && access(path, F_OK) < 0)
        return arguments_error("bench", "there is no suite file \"%s\"; a command needs --command",
                               path);
    int error = path ? suite_read(&request->bench.suite, path) : 0;
    if (!path)
        suite_of_commands(&request->bench.suite, request->commands, request->command_count,
                          request->kernel);
    int status = error == -EINVAL ? EXIT_USAGE : error ? EXIT_FAILURE : compare(request);
    suite_free(&request->bench.suite);
    return status;
}

int command_bench(int argc, char **argv)
{
    struct request request = {
        .runs = NAN, .warmup = NAN, .bench.gate = {.percent = NAN, .judges[METRIC_WALL] = true}};
    const struct argument options[] = {
        {"command", .most_bytes = SIZE_MAX, .take = take_command},
        {"kernel", .most_bytes = NAME_MOST_BYTES, .text = &request.kernel},
        {"runs", .least = 1, .most = RUNS_MOST, .whole = true, .number = &request.runs},
        {"warmup", .most = RUNS_MOST, .whole = true, .number = &request.warmup},
        {"timeout", .least = 0.001, .most = TIMEOUT_MOST_S, .number = &request.bench.timeout_s},
        {"fail-above", .most = PERCENT_MOST, .number = &request.bench.gate.percent},
        {"fail-on", .take = take_metrics},
        {"compile-only", .flag = &request.bench.compile_only},
        {"base", .most_bytes = PATH_MAX - 1, .text = &request.bench.base},
        {"name", .most_bytes = NAME_MOST_BYTES, .text = &request.name},
        {"label", .most_bytes = NAME_MOST_BYTES, .text = &request.bench.label},
        {"no-store", .flag = &request.no_store},
        {0},
    };
    struct arguments arguments = {.help = help,
                                  .options = options,
                                  .context = &request,
                                  .takes_json = true,
                                  .leaves_operands = true};
    if (!arguments_parse(&arguments, argc, argv))
        return arguments.status;
    request.json = arguments.json;
    int status = check_request(&request, arguments.operand_count);
    return status ? status : carry_out(&request, arguments.operands[0]);
}
