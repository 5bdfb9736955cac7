#include "cli/commands.h"
#include "cli/usage.h"

int command_bench(int argc, char **argv)
{
    (void)argc;
    return usage_failure("%s is not built yet", argv[0]);
}
