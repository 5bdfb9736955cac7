#include "cli/bench/instance.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/bench/script.h"
#include "cli/terminal/complain.h"
#include "cli/terminal/format.h"
#include "cli/terminal/text.h"
#include "common/alloc.h"
#include "common/clock.h"
#include "proto/sender/identity.h"

#define ERASE_LINE "\r\x1b[K"

enum { VARIABLES_MOST = 16 };

struct trial {
    struct bench *bench;
    const struct instance *instance;
    struct outcome *outcome;
    struct scratch scratch; /* plain commands have none */
    struct figure key;      /* of the run that measures a kernel */
    struct runs runs[BENCHMARK_MAX_VARIANTS];
    int done, total; /* runs, or variants to compile */
    double left_s;
};

bool instance_executes(const struct bench *bench, const struct instance *instance)
{
    return !bench->compile_only && instance->variants[0].steps[STEP_EXECUTE].present;
}

static struct scratch_path folder_of(const struct trial *trial, const struct variant *variant)
{
    int index = (int)(variant - trial->instance->variants);
    return scratch_path(&trial->scratch, format_figure("%02d", index).text);
}

static bool wants_progress(void)
{
    const char *terminal = getenv("TERM");
    return isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
}

/* It is drawn between steps, so that nothing of millimon's wakes up while a command is timed. */
static void show_progress(const struct trial *trial, const char *step, const char *variant)
{
    static const char full[] = "####################";
    const int width = sizeof full - 1;
    struct winsize size = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    struct figure left = format_figure(", %s left", format_seconds(ceil(trial->left_s)).text);
    struct text line;
    snprintf(line.text, sizeof line.text, "[%-*.*s] %d/%d%s  %s %.300s: %.300s", width,
             trial->done * width / trial->total, full, trial->done, trial->total,
             isnan(trial->left_s) ? "" : left.text, step, trial->instance->name, variant);
    fprintf(stderr, ERASE_LINE "%s", text_safe(line.text, size.ws_col ? size.ws_col - 1 : 79).text);
}

/* Whatever fails from here on is put down to this step. */
static void enter(struct trial *trial, const struct variant *variant, enum instance_step kind)
{
    bool warming = kind >= STEP_EXECUTE &&
                   trial->done < trial->bench->suite.warmup * trial->instance->variant_count;
    *trial->outcome = (struct outcome){.step = kind, .variant = variant};
    if (wants_progress())
        show_progress(trial, warming ? "warm up" : instance_step_names[kind], variant->name);
}

static const char **add_words(const char **next, const cJSON *array)
{
    const cJSON *item;
    cJSON_ArrayForEach (item, array)
        *next++ = item->valuestring;
    return next;
}

static void list_variables(const struct trial *trial, const struct variant *variant,
                           enum instance_step kind, const char *temporary, struct variable *next)
{
    const struct bench *bench = trial->bench;
    if (bench->timing.process.pid) {
        *next++ = (struct variable){"MILLIMON_SOCKET", bench->timing.api.socket};
        *next++ = (struct variable){IDENTITY_FAMILY_VARIABLE, NULL};
    }
    if (kind == STEP_EXECUTE && trial->instance->kernel) {
        *next++ = (struct variable){"MILLIMON_JOB_KEY", trial->key.text};
        *next++ = (struct variable){"MILLIMON_DISABLE", NULL};
    }
    if (!trial->scratch.path[0])
        return;
    *next++ = (struct variable){"MILLIMON_BENCH_SUITE_DIR", bench->suite.folder};
    *next++ = (struct variable){"MILLIMON_BENCH_INSTANCE", trial->instance->name};
    *next++ = (struct variable){"MILLIMON_BENCH_VARIANT", variant->name};
    *next++ = (struct variable){"MILLIMON_BENCH_FLAGS", variant->flags ? variant->flags : ""};
    *next++ = (struct variable){"TMPDIR", temporary};
    /* Git must not find a repository around the base folder. */
    *next++ = (struct variable){"GIT_CEILING_DIRECTORIES", trial->scratch.path};
    if (variant->flags && kind <= STEP_COMPILE && variant->steps[kind].command) {
        *next++ = (struct variable){"CFLAGS", variant->flags};
        *next++ = (struct variable){"CXXFLAGS", variant->flags};
        *next++ = (struct variable){"FFLAGS", variant->flags};
    }
}

static int run_step(struct trial *trial, const struct variant *variant, enum instance_step kind,
                    struct reading *reading)
{
    const struct step *step = &variant->steps[kind];
    struct failed_step *failure = &trial->outcome->failure;
    if (!step->present)
        return 0;
    enter(trial, variant, kind);
    enum { SCRIPT = 2, SHELL_WORDS = 4 };
    _Static_assert(SHELL_WORDS + 2 * LIST_MOST <= PROCESS_WORDS_MOST, "the arguments fit");
    const char *words[PROCESS_WORDS_MOST + 1] = {"/bin/sh", "-c", NULL, "sh"};
    add_words(add_words(words + SHELL_WORDS, step->args),
              kind == STEP_EXECUTE ? variant->args : NULL);
    char *script = script_write(step->command, words[SHELL_WORDS]);
    words[SCRIPT] = script;

    struct scratch_path folder = folder_of(trial, variant);
    struct scratch_path output = scratch_path(&trial->scratch, "output");
    struct scratch_path temporary = scratch_path(&trial->scratch, "tmp");
    struct variable variables[VARIABLES_MOST + 1] = {0};
    list_variables(trial, variant, kind, temporary.text, variables);
    struct process_plan plan = {
        .words = words,
        .folder = trial->scratch.path[0] ? folder.text : NULL,
        .input = kind == STEP_CHECK ? output.text : NULL,
        .output = kind == STEP_EXECUTE && variant->steps[STEP_CHECK].present ? output.text : NULL,
        .timeout_s = step->timeout_s ? step->timeout_s : trial->bench->timeout_s,
        .variables = variables,
        .environments = {step->env, variant->env},
    };
    struct process process;
    int error = process_start(&process, &plan, failure);
    free(script);
    if (!error)
        error = process_finish(&process, reading, failure);
    if (error && (plan.input || plan.output))
        failed_step_add_file(failure, "standard output of execute:", output.text);
    return error;
}

static int make_folder(const char *path, struct failed_step *failure)
{
    if (mkdir(path, 0700) == 0)
        return 0;
    return failed_step_set(failure, -errno, "cannot make %s: %s", path, strerror(errno));
}

static int load(struct trial *trial, const struct variant *variant)
{
    struct failed_step *failure = &trial->outcome->failure;
    struct scratch_path folder = folder_of(trial, variant);
    enter(trial, variant, STEP_LOAD);
    int error = make_folder(folder.text, failure);
    bool is_list = cJSON_IsArray(variant->sources);
    for (const cJSON *source = is_list ? variant->sources->child : variant->sources;
         source && !error; source = is_list ? source->next : NULL)
        error = scratch_copy(suite_path(&trial->bench->suite, source->valuestring).text,
                             folder.text, &trial->scratch, failure);
    return error;
}

static int build(struct trial *trial)
{
    const struct instance *instance = trial->instance;
    struct failed_step *failure = &trial->outcome->failure;
    int error = scratch_open(&trial->scratch, trial->bench->base, failure);
    if (!error)
        error = make_folder(scratch_path(&trial->scratch, "tmp").text, failure);
    trial->total = instance->variant_count;
    for (trial->done = 0; !error && trial->done < trial->total; trial->done++) {
        const struct variant *variant = &instance->variants[trial->done];
        error = load(trial, variant);
        for (enum instance_step kind = STEP_WORKER; !error && kind <= STEP_COMPILE; kind++)
            error = run_step(trial, variant, kind, &(struct reading){0});
    }
    return error;
}

static int run_once(struct trial *trial, int index, bool counts)
{
    const struct variant *variant = &trial->instance->variants[index];
    struct reading reading = {0};
    trial->key = format_figure("bench-%010lu", trial->bench->keys_used++);
    int error = run_step(trial, variant, STEP_EXECUTE, &reading);
    if (!error && trial->instance->kernel)
        error = region_timing_read(&trial->bench->timing, trial->key.text, trial->instance->kernel,
                                   &reading, &trial->outcome->failure);
    if (!error)
        error = run_step(trial, variant, STEP_CHECK, &(struct reading){0});
    if (error || !counts)
        return error;
    struct runs *runs = &trial->runs[index];
    runs->values[METRIC_WALL][runs->count] = reading.wall_s;
    runs->values[METRIC_CPU][runs->count] = reading.cpu_s;
    runs->values[METRIC_MEMORY][runs->count++] = reading.peak_rss_kb;
    return 0;
}

static int run_rounds(struct trial *trial)
{
    const struct suite *suite = &trial->bench->suite;
    int count = trial->instance->variant_count;
    int64_t start_ms = clock_now_ms();
    unsigned short random[3] = {0x330e, (unsigned short)start_ms,
                                (unsigned short)(start_ms / 65536)};
    int order[BENCHMARK_MAX_VARIANTS];
    trial->done = 0;
    trial->total = (suite->warmup + suite->runs) * count;
    for (int round = -suite->warmup; round < suite->runs; round++) {
        statistics_order(order, count, round < 0 ? 0 : round, random);
        for (int i = 0; i < count; i++) {
            int error = run_once(trial, round < 0 ? i : order[i], round >= 0);
            if (error)
                return error;
            trial->done++;
            trial->left_s = (double)(clock_now_ms() - start_ms) / 1000 / trial->done *
                            (trial->total - trial->done);
        }
    }
    return 0;
}

static int measure(struct trial *trial)
{
    int count = trial->instance->variant_count;
    size_t rounds = (size_t)trial->bench->suite.runs;
    double *values = alloc_zeroed((size_t)count * METRIC_COUNT * rounds, sizeof *values);
    for (int i = 0; i < count; i++)
        for (int metric = 0; metric < METRIC_COUNT; metric++)
            trial->runs[i].values[metric] = values + (size_t)(i * METRIC_COUNT + metric) * rounds;
    int error = run_rounds(trial);
    for (int i = 0; !error && i < count; i++)
        trial->outcome->verdicts[i] =
            statistics_verdict(&trial->bench->gate, &trial->runs[i], i ? &trial->runs[0] : NULL);
    free(values);
    return error;
}

void instance_run(struct bench *bench, const struct instance *instance, struct outcome *outcome)
{
    struct trial trial = {.bench = bench, .instance = instance, .outcome = outcome, .left_s = NAN};
    bool executes = instance_executes(bench, instance);
    *outcome = (struct outcome){.step = STEP_LOAD};
    int error = bench->suite.folder[0] ? build(&trial) : 0;
    if (!error && executes)
        error = measure(&trial);
    if (wants_progress())
        fputs(ERASE_LINE, stderr);

    struct failed_step closing = {0};
    int close_error = scratch_close(&trial.scratch, &closing);
    if (close_error && error)
        complain("%s", closing.cause);
    else if (close_error)
        *outcome = (struct outcome){.step = STEP_CLOSE, .failure = closing};
    outcome->state = error || close_error ? INSTANCE_FAILED
                     : executes           ? INSTANCE_MEASURED
                                          : INSTANCE_COMPILED;
    if (outcome->state != INSTANCE_FAILED)
        outcome->step = STEP_NONE;
}
