/* The arguments of millimon profile. */
#include "cli/profile/profile.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands/commands.h"
#include "cli/terminal/arguments.h"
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

enum { DEFAULT_LIMIT = 15, MOST_LIMIT = 1000000 };

struct request {
    struct merge_input *inputs; /* with room for every argument */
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
    request->inputs[request->input_count++] = (struct merge_input){end + 1, weight};
    return 0;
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
    memmove(request->inputs + path_count, request->inputs,
            request->input_count * sizeof *request->inputs);
    for (size_t i = 0; i < path_count; i++)
        request->inputs[i] = (struct merge_input){paths[i], 1};
    return merge_profiles(request->inputs, request->input_count + path_count,
                          request->output ? request->output : "-");
}

static int show(const struct request *request, char **paths, size_t path_count)
{
    if (request->output || request->input_count)
        return arguments_error("profile", "--output and --weighted-input belong to merge");
    if (path_count != 1)
        return arguments_error("profile", "show takes one FILE");
    return show_profile(paths[0], request->limit ? (size_t)request->limit : DEFAULT_LIMIT);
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
    struct request request = {.inputs = alloc_zeroed((size_t)argc, sizeof *request.inputs)};
    int status = carry_out(&request, argc, argv);
    free(request.inputs);
    return status;
}
