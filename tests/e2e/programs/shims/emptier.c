/* Empties the file that $EMPTIED names, as soon as libdw has mapped it. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef void *reporter(void *dwfl, const char *name, const char *path, int fd, uint64_t base,
                       bool is_relative);
reporter dwfl_report_elf;

void *dwfl_report_elf(void *dwfl, const char *name, const char *path, int fd, uint64_t base,
                      bool is_relative)
{
    reporter *real = NULL;
    *(void **)&real = dlsym(RTLD_NEXT, "dwfl_report_elf");
    void *module = real(dwfl, name, path, fd, base, is_relative);
    const char *emptied = getenv("EMPTIED");
    /* That fails as long as the program runs. */
    while (emptied && strcmp(path, emptied) == 0 && truncate(path, 0) != 0)
        usleep(1000);
    return module;
}
