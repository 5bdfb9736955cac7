/* millimon profile. In a merge, only the sum and one input are in memory at a time. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands/commands.h"
#include "cli/files/output.h"
#include "cli/profile/show.h"
#include "cli/terminal/arguments.h"
#include "cli/terminal/complain.h"
#include "cli/terminal/text.h"
#include "common/alloc.h"

static const char help[] =
    "usage: millimon profile merge [--weighted-input=W,FILE]... [FILE]... [-o OUT]\n"
    "       millimon profile show [--limit N] FILE\n\n"
    "Works on sample profiles in LLVM's text format. A FILE of - is standard input.\n\n"
    "merge adds profiles up:\n"
    "  --weighted-input W,FILE   an input whose counts are multiplied by W, a whole number\n"
    "  -o, --output OUT          replace OUT, which may be an input (default: standard output)\n\n"
    "show lists the hottest functions, lines and call targets:\n"
    "  --limit N                 rows in each list (15)\n\n"
    "Examples:\n"
    "  millimon profile merge all.prof --weighted-input=3,today.prof -o all.prof\n"
    "  millimon profile show all.prof\n";

enum { DEFAULT_LIMIT = 15, MOST_LIMIT = 1000000, MOST_WARNINGS = 20, NAME_COLUMNS = 200 };

struct input {
    const char *path;
    uint64_t weight;
    size_t warnings;
};

struct request {
    struct input *inputs; /* the weighted ones */
    size_t input_count;
    const char *output;
    double limit;
};

static int add_weighted(void *context, const char *argument)
{
    struct request *request = context;
    char *end;
    errno = 0;
    uint64_t weight = strtoull(argument, &end, 10);
    if (errno || !weight || end != argument + strspn(argument, "0123456789") || end[0] != ',' ||
        !end[1])
        return arguments_error(
            "profile", "--weighted-input takes W,FILE with a whole W from 1 to 2^64-1, not \"%s\"",
            argument);
    request->inputs = alloc_grow(request->inputs, request->input_count, sizeof *request->inputs);
    request->inputs[request->input_count++] = (struct input){end + 1, .weight = weight};
    return 0;
}

/* Complains and gives NULL on failure. */
static struct profile *load(const char *path)
{
    bool standard = strcmp(path, "-") == 0;
    FILE *in = standard ? stdin : fopen(path, "re");
    if (!in) {
        complain("cannot read %s: %s", path, strerror(errno));
        return NULL;
    }
    struct profile *profile = NULL;
    struct profile_error error;
    int status = profile_read(in, &profile, &error);
    if (standard)
        path = "standard input";
    else
        fclose(in);
    if (status < 0 && error.line)
        complain("%s:%zu: %s", path, error.line, error.cause);
    else if (status < 0)
        complain("cannot read %s: %s", path, error.cause);
    return profile;
}

static void warn(void *context, const char *function, int cause)
{
    struct input *input = context;
    if (++input->warnings <= MOST_WARNINGS)
        complain("warning: %s: %s: %s", input->path, text_safe(function, NAME_COLUMNS).text,
                 cause == -EOVERFLOW
                     ? "a count saturated at 2^64-1"
                     : "a checksum differs from an earlier input's, so that code is left out");
}

static int refuse_kind(const struct profile *sum, const struct profile *part, const char *path)
{
    bool contexts = sum->has_contexts != part->has_contexts;
    bool has = contexts ? part->has_contexts : part->has_checksums;
    return complain("cannot merge %s: it has %s%s, unlike the other inputs so far", path,
                    has ? "" : "no ", contexts ? "contexts" : "checksums");
}

static int add_input(struct profile **sum, struct input *input)
{
    struct profile *part = load(input->path);
    if (!part)
        return EXIT_FAILURE;
    if (!*sum && input->weight == 1) {
        *sum = part;
        return EXIT_SUCCESS;
    }
    if (!*sum)
        *sum = profile_create();
    int result = profile_merge(*sum, part, input->weight, warn, input);
    if (input->warnings > MOST_WARNINGS)
        complain("warning: %s: and %zu more", input->path, input->warnings - MOST_WARNINGS);
    int status = result == -EINVAL ? refuse_kind(*sum, part, input->path) : EXIT_SUCCESS;
    profile_free(part);
    return status;
}

static int merge(struct request *request, char **paths, size_t path_count)
{
    if (request->limit)
        return arguments_error("profile", "--limit belongs to show");
    if (request->output && !request->output[0])
        return arguments_error("profile", "OUT is empty");
    if (!request->input_count && !path_count)
        return arguments_error("profile", "merge needs at least one FILE");
    /* Where inputs conflict the first wins, and llvm-profdata takes the weighted ones last. */
    struct profile *sum = NULL;
    int status = EXIT_SUCCESS;
    for (size_t i = 0; i < path_count && status == EXIT_SUCCESS; i++)
        status = add_input(&sum, &(struct input){paths[i], .weight = 1});
    for (size_t i = 0; i < request->input_count && status == EXIT_SUCCESS; i++)
        status = add_input(&sum, &request->inputs[i]);
    if (status == EXIT_SUCCESS)
        profile_write(sum, output_next(request->output ? request->output : "-", ""));
    profile_free(sum);
    return output_finish(status);
}

static int show(const struct request *request, char **paths, size_t path_count)
{
    if (request->output || request->input_count)
        return arguments_error("profile", "--output and --weighted-input belong to merge");
    if (path_count != 1)
        return arguments_error("profile", "show takes one FILE");
    struct profile *profile = load(paths[0]);
    if (!profile)
        return EXIT_FAILURE;
    show_profile(profile, request->limit ? (size_t)request->limit : DEFAULT_LIMIT);
    profile_free(profile);
    return EXIT_SUCCESS;
}

static int carry_out(struct request *request, int argc, char **argv)
{
    const struct argument options[] = {
        {"weighted-input", .take = add_weighted},
        {"output", 'o', .text = &request->output},
        {"limit", .least = 1, .most = MOST_LIMIT, .whole = true, .number = &request->limit},
        {0},
    };
    struct arguments arguments = {
        .help = help, .options = options, .context = request, .leaves_operands = true};
    if (!arguments_parse(&arguments, argc, argv))
        return arguments.status;
    const char *action = arguments.operands[0];
    if (!action)
        return arguments_error("profile", "profile needs merge or show");
    if (strcmp(action, "merge") == 0)
        return merge(request, arguments.operands + 1, (size_t)arguments.operand_count - 1);
    if (strcmp(action, "show") == 0)
        return show(request, arguments.operands + 1, (size_t)arguments.operand_count - 1);
    return arguments_error("profile", "profile takes merge or show, not \"%s\"", action);
}

int command_profile(int argc, char **argv)
{
    struct request request = {0};
    int status = carry_out(&request, argc, argv);
    free(request.inputs);
    return status;
}
