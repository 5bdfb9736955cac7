/* Holds a program up just after the library has mapped its second segment, as a scheduler may. */
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) int madvise(void *start, size_t size, int advice)
{
    if (advice == MADV_NOHUGEPAGE && size == 8 << 20)
        usleep(120000);
    return (int)syscall(SYS_madvise, start, size, advice);
}
