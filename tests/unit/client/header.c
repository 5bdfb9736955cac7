/* Uses the header's macros. It is compiled both as strict C11 and as C++. */
#include <millimon.h>

/* The same as one of the library's internal symbols, with which it must not clash. */
int session;

int main(int count, char **arguments)
{
    millimon_options options = MILLIMON_OPTIONS_INIT;
    options.sampling = MILLIMON_SAMPLING_FIXED;
    options.sampling_one_in = 2;
    if (millimon_start(&options) != 0)
        return 1;
    MILLIMON_SCOPE("literal");
    MILLIMON_SCOPE(arguments[count - 1]);
    millimon_region region = millimon_region_define("flagged", MILLIMON_CPU | MILLIMON_MEMORY);
    void (*begin)(millimon_region) = millimon_begin;
    begin(region);
    millimon_end(region);
    return region == 3 ? session : 1;
}
