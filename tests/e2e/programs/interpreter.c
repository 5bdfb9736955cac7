/* Reports samples and calls as an interpreter would. With an argument: stacks that are too long. */
#include <millimon.h>
#include <string.h>

enum { DEPTH = 300, NAME_BYTES = 2000 };

static void report_long_stacks(void)
{
    static char name[NAME_BYTES + 1];
    static millimon_location stack[DEPTH];
    memset(name, 'n', NAME_BYTES);
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < DEPTH; i++)
            stack[i] = (millimon_location){.function = round ? name : "recurse", .line = 1};
        stack[DEPTH - 1].function = "leaf";
        millimon_sample_stack(stack, DEPTH, 1);
    }
}

static void report_script(void)
{
    const millimon_location stack[] = {
        {.function = "main", .file = "app.lua", .line = 12, .function_line = 10},
        {.function = "solve", .file = "app.lua", .line = 4, .function_line = 1},
        {"dot", "vector.lua", 21, 20, 2, MILLIMON_INLINED},
    };
    millimon_sample_call(&stack[0], "solve", 3);
    millimon_sample_call(&stack[1], "sqrt", 1000);
    millimon_sample_line(&stack[0], 1);
    millimon_sample_stack(stack, 2, 5);
    millimon_sample_stack(stack, 3, 7);
    millimon_sample_line(&(millimon_location){0}, 2);

    millimon_sample_line(NULL, 1);
    millimon_sample_line(&stack[0], 0);
    millimon_sample_stack(stack, 0, 1);
    millimon_sample_call(NULL, "nothing", 1);
}

int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 1)
        report_long_stacks();
    else
        report_script();
    return millimon_flush(-1) != 0;
}
