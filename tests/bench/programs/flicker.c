/* Busy for a different part of nearly every millisecond, until standard input ends. It sleeps in
 * its region too, which leaves the processor to what is being measured. */
#include <millimon.h>
#include <poll.h>
#include <stdbool.h>
#include <stdint.h>

static bool ends_within_a_moment(void)
{
    static uint64_t state = 1;
    state = state * UINT64_C(6364136223846793005) + 1;
    struct timespec moment = {.tv_nsec = (long)(state >> 33U) % 800000};
    return ppoll(&(struct pollfd){.fd = 0, .events = POLLIN}, 1, &moment, NULL) != 0;
}

int main(void)
{
    while (!ends_within_a_moment()) {
        MILLIMON_SCOPE("step");
        ends_within_a_moment();
    }
}
