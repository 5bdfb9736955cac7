#include <millimon.h>
#include <unistd.h>
int main(void)
{
    for (int event = 0; event < 1000; event++) {
        millimon_event(event);  /* CPU time and memory, as this unit of work starts */
        MILLIMON_SCOPE("work"); /* timed to the end of the block */
        usleep(2000);
    }
}
