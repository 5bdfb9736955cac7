#include <millimon.h>

void plugin_work(void)
{
    MILLIMON_SCOPE("plugin");
    millimon_event(1);
}
