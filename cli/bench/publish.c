#include "cli/bench/publish.h"

#include <errno.h>

int publish_result(const char *socket, const cJSON *result)
{
    (void)socket;
    (void)result;
    return -ENOSYS;
}
