/* Decides what can be diagnosed in a process without harm, and starts those parts. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "client-lib/preload/allocators.h"
#include "client-lib/preload/heap.h"
#include "client-lib/preload/parts.h"

/* It has an allocator and handlers of its own, and reports better. */
static bool has_sanitizer;

static bool is_launcher(const char *name)
{
    static const char *const starts[] = {"mpirun", "mpiexec", "orterun", "prterun",
                                         "srun",   "ibrun",   "aprun"};
    for (size_t i = 0; i < sizeof starts / sizeof *starts; i++)
        if (strncmp(name, starts[i], strlen(starts[i])) == 0)
            return true;
    return false;
}

/* Only ranks get it, since another program might take its names for a sign that MPI is there. */
static void preload_mpi_for_ranks(void)
{
    const char *library = getenv(MAILBOX_MPI_VARIABLE), *old = getenv("LD_PRELOAD");
    char *joined;
    if (library && old && !strstr(old, "libmillimon_mpi") &&
        is_launcher(program_invocation_short_name) &&
        asprintf(&joined, "LD_PRELOAD=%s:%s", old, library) >= 0)
        putenv(joined);
}

EXPORTED struct mpi_call *millimon_diagnose_rank(void)
{
    if (!post.pid)
        return NULL;
    struct mpi_call *call = &post.mailbox->ranks[post.mailbox->rank_count++ % MAILBOX_RANKS];
    call->sequence = 0;
    call->tid = (int32_t)syscall(SYS_gettid);
    call->start_ns = post_now_ns();
    call->pid = post.pid;
    return call;
}

void diagnose_hears(enum moment moment)
{
    if (moment == PROCESS_STARTS) {
        has_sanitizer = dlsym(RTLD_DEFAULT, "__sanitizer_get_current_allocated_bytes");
        post.mailbox->gaps |= has_sanitizer ? GAP_SANITIZER : allocators_start();
        dlerror(); /* or the program would get this library's */
        preload_mpi_for_ranks();
    }
    if (moment == CHILD_STARTS)
        heap_forget_all();
    if (!has_sanitizer)
        crash_hears(moment);
    children_hear(moment);
}
