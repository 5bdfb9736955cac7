#include "cli/observe/stacks/truncation.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

static atomic_bool has_struck;

static void on_fault(int number, siginfo_t *fault, void *context)
{
    (void)context;
    size_t size = (size_t)getpagesize();
    char *page = (char *)fault->si_addr - (uintptr_t)fault->si_addr % size;
    has_struck = true;
    if (fault->si_code != BUS_ADRERR ||
        mmap(page, size, PROT_READ | PROT_WRITE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) ==
            MAP_FAILED) {
        signal(number, SIG_DFL);
        raise(number);
    }
}

void truncation_guard(bool is_on)
{
    sigset_t bus;
    sigemptyset(&bus);
    sigaddset(&bus, SIGBUS);
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, NULL);
    pthread_sigmask(is_on ? SIG_UNBLOCK : SIG_BLOCK, &bus, NULL);
}

bool truncation_has_struck(void)
{
    return has_struck;
}

void truncation_forget(void)
{
    has_struck = false;
}
