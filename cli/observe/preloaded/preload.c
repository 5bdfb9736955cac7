#include "cli/observe/preloaded/preload.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/shm.h>

#include "cli/files/beside.h"
#include "common/clock.h"
#include "proto/sender/batch.h"
#include "proto/sender/identity.h"
#include "proto/sender/pid_namespace.h"

#define MPI_LIBRARY "libmillimon_mpi.so.0"

/* The ring's memory counts against the job's limit, so it is no larger than the CPUs can fill. */
enum { SLOTS_PER_CPU = 96, LEAST_SLOTS = 384, MOST_SLOTS = 8192 };

static bool append_variable(const char *name, const char *value)
{
    const char *old = getenv(name);
    char *joined;
    if (asprintf(&joined, "%s%s%s", old ? old : "", old && *old ? ":" : "", value) < 0)
        return false;
    bool is_set = setenv(name, joined, 1) == 0;
    free(joined);
    return is_set;
}

/* Where it is installed, or as in a build folder. */
static bool find_library(const char *installed, const char *built, char path[PATH_MAX])
{
    return beside_find(built, path) || beside_find(installed, path);
}

/* A launcher under this program preloads it into its ranks; this program may also be a rank's own.
 */
static bool offer_mpi(void)
{
    char path[PATH_MAX];
    const char *preloaded = getenv("LD_PRELOAD");
    if (!find_library(PRELOAD_FOLDER "/../" MPI_LIBRARY, "../client-lib/mpi/" MPI_LIBRARY, path) ||
        (preloaded && strstr(preloaded, "libmillimon_mpi")))
        return true;
    return identity_rank() >= 0 ? append_variable("LD_PRELOAD", path)
                                : setenv(MAILBOX_MPI_VARIABLE, path, 1) == 0;
}

/* An outer run's would stand in for the same functions, and post to this mailbox too. */
static void drop_outer_library(void)
{
    const char *old = getenv("LD_PRELOAD");
    char *kept = old ? calloc(strlen(old) + 1, 1) : NULL, *end = kept;
    for (size_t size; kept && *old; old += size + (old[size] != '\0')) {
        size = strcspn(old, ": ");
        if (!memmem(old, size, "libmillimon_sampler", strlen("libmillimon_sampler")) &&
            !memmem(old, size, "libmillimon_diagnose", strlen("libmillimon_diagnose")))
            end = mempcpy(end == kept ? end : stpcpy(end, ":"), old, size);
    }
    if (kept)
        setenv("LD_PRELOAD", kept, 1);
    free(kept);
}

/* The library that diagnoses comes first, ahead of any allocator. */
static bool preload(const char *library, bool diagnoses)
{
    drop_outer_library();
    const char *others = getenv("LD_PRELOAD");
    char *old = others && diagnoses ? strdup(others) : NULL;
    if (old)
        unsetenv("LD_PRELOAD");
    bool is_set = append_variable("LD_PRELOAD", library) &&
                  (!old || !*old || append_variable("LD_PRELOAD", old));
    free(old);
    return is_set && (!diagnoses || offer_mpi());
}

const char *preload_open(bool diagnoses, struct mailbox **out)
{
    char library[PATH_MAX], address[48];
    if (diagnoses ? !find_library(PRELOAD_FOLDER "/libmillimon_diagnose.so",
                                  "libmillimon_diagnose.so", library)
                  : !find_library(PRELOAD_FOLDER "/libmillimon_sampler.so",
                                  "libmillimon_sampler.so", library))
        return diagnoses ? "libmillimon_diagnose.so is not installed with this program"
                         : "libmillimon_sampler.so is not installed with this program";
    if (strpbrk(library, " :"))
        return "LD_PRELOAD cannot hold the path of its library, which has a space or colon";
    int64_t wanted = SLOTS_PER_CPU * sysconf(_SC_NPROCESSORS_ONLN);
    uint32_t slots = (uint32_t)clamp_i64(wanted, LEAST_SLOTS, MOST_SLOTS);
    int id = shmget(IPC_PRIVATE, sizeof(struct mailbox) + slots * sizeof(struct slot), 0600);
    if (id < 0)
        return strerror(errno);
    struct mailbox *mailbox = shmat(id, NULL, 0);
    int error = (intptr_t)mailbox == -1 ? errno : 0;
    /* Linux lets others attach to a removed segment for as long as anyone has it. */
    shmctl(id, IPC_RMID, NULL);
    if (error)
        return strerror(error);
    mailbox->cookie = (uint64_t)clock_read_ns(CLOCK_REALTIME);
    mailbox->version = MAILBOX_VERSION;
    mailbox->slot_count = slots;
    mailbox->pid_namespace = pid_namespace_own();
    *out = mailbox;
    snprintf(address, sizeof address, "%d:%" PRIu64, id, mailbox->cookie);
    /* AddressSanitizer would refuse to start behind a preloaded library. */
    bool is_set = setenv(MAILBOX_VARIABLE, address, 1) == 0 &&
                  setenv(MAILBOX_JOB_VARIABLE, batch_job(), 1) == 0 &&
                  append_variable("ASAN_OPTIONS", "verify_asan_link_order=0") &&
                  preload(library, diagnoses);
    return is_set ? NULL : strerror(errno);
}
