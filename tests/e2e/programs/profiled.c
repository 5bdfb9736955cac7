/* Reports samples and memoization profiles for the dashboard, with NAME for a function and its
 * file: profiled NAME. It stays until its input ends. */
#include <millimon.h>
#include <stdio.h>

enum { CALLS = 20000 };

static void report_samples(const char *name)
{
    millimon_location stack[] = {
        {.function = "main", .file = "src/app.lua", .line = 12},
        {.function = "solve", .file = "src/app.lua", .line = 4},
        {.function = "dot", .file = "src/vector.lua", .line = 21},
    };
    millimon_sample_stack(stack, 3, 500);
    stack[2] = (millimon_location){.function = "norm", .file = "src/vector.lua", .line = 30};
    millimon_sample_stack(stack, 3, 200);
    stack[2].function = "rare";
    millimon_sample_stack(stack, 3, 1);
    stack[1] = (millimon_location){.function = name, .file = name, .line = 7};
    millimon_sample_stack(stack, 2, 299);
}

/* The output grows by `drift` with each call, so any drift makes the function impure. */
static void report_memo(millimon_memo_options options, int distinct, int drift)
{
    options.size = sizeof options;
    options.types = (const millimon_type[]){MILLIMON_INT, MILLIMON_INT};
    options.inputs = options.outputs = 1;
    millimon_memo *memo;
    if (millimon_memo_create(&options, &memo) != 0)
        return;
    for (int call = 0; call < CALLS; call++) {
        int input = call % distinct, output = 1000 + input + drift * call;
        millimon_memo_record(memo, (const void *[]){&input, &output});
    }
    millimon_memo_destroy(memo);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    report_samples(argv[1]);
    report_memo((millimon_memo_options){.name = "repeats"}, 1, 0);
    report_memo((millimon_memo_options){.name = "unique", .max_distinct = 100}, CALLS, 0);
    report_memo((millimon_memo_options){.name = "rounded", .approximation_bits = 2}, 8, 0);
    report_memo((millimon_memo_options){.name = argv[1], .signature = argv[1]}, 10, 1);
    if (millimon_flush(-1) != 0 || puts("ready") == EOF || fflush(stdout) != 0)
        return 1;
    while (getchar() != EOF)
        continue;
    return 0;
}
