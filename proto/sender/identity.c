#include "proto/sender/identity.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "proto/frames/id.h"
#include "proto/sender/batch.h"
#include "proto/sender/parse.h"
#include "proto/sender/pid_namespace.h"

#define SLURM_FIRST_RESERVED_STEP 0xfffffff0U
#define MAX_ANCESTORS 32

const char *identity_variable(const char *name)
{
    const char *value = secure_getenv(name);
    return value && value[0] ? value : NULL;
}

static const char *first_variable(const char *const *names)
{
    const char *value = NULL;
    while (*names && !value)
        value = identity_variable(*names++);
    return value;
}

const char *identity_job_name(const char *fallback)
{
    const char *name = identity_variable("MILLIMON_JOB");
    return name ? name : fallback;
}

/* Reads the start of a process's file as a string, and returns its length. 0 is this process. */
static size_t read_proc(pid_t pid, const char *name, char *text, size_t size)
{
    char path[64];
    if (pid)
        (void)snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    else
        (void)snprintf(path, sizeof path, "/proc/self/%s", name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, text, size - 1);
    if (fd >= 0)
        close(fd);
    length = length < 0 ? 0 : length;
    text[length] = '\0';
    return (size_t)length;
}

static pid_t parent_of(pid_t pid)
{
    char text[PARSE_STAT_BYTES];
    struct stat_line line;
    read_proc(pid, "stat", text, sizeof text);
    return parse_stat(text, &line) ? line.parent_pid : 0;
}

/* MPICH's Hydra puts no name for the launch in the environment. But each node's proxy, an ancestor
 * of its ranks, has the address of the one mpiexec on its command line. */
static const char *hydra_address(char *line, size_t size)
{
    pid_t pid = parent_of(0); /* as /proc numbers it */
    for (int i = 0; i < MAX_ANCESTORS && pid > 0; i++, pid = parent_of(pid)) {
        const char *end = line + read_proc(pid, "cmdline", line, size);
        if (!strstr(line, "hydra_pmi_proxy"))
            continue;
        for (const char *word = line, *next; (next = word + strlen(word) + 1) < end; word = next)
            if (strcmp(word, "--control-port") == 0)
                return next;
    }
    return NULL;
}

static bool under_hydra(void)
{
    return identity_variable("MPI_LOCALRANKID") && !identity_variable("OMPI_COMM_WORLD_RANK");
}

/* The name of a launch by mpirun or its like, as opposed to one by srun. It may point to `line`. */
static const char *mpirun_launch(char *line, size_t size)
{
    static const char slurms[] = "slurm.pmix.";
    if (under_hydra()) {
        const char *intels = identity_variable("I_MPI_HYDRA_UUID");
        return intels ? intels : hydra_address(line, size);
    }
    const char *name = identity_variable("PMIX_RANK") ? identity_variable("PMIX_NAMESPACE") : NULL;
    if (name && strncmp(name, slurms, sizeof slurms - 1) != 0)
        return name;
    return identity_variable("OMPI_COMM_WORLD_RANK") ? identity_variable("OMPI_MCA_ess_base_jobid")
                                                     : NULL;
}

/* NULL in a batch script and in salloc's shell, which have no step or one of the reserved ids. */
const char *identity_slurm_step(void)
{
    const char *step = identity_variable("SLURM_STEP_ID");
    return step && strtoull(step, NULL, 10) < SLURM_FIRST_RESERVED_STEP ? step : NULL;
}

void identity_job_key(char *key, size_t size)
{
    static const char *const namespaces[] = {"PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid",
                                             "PMI_KVSNAME", "PMI_JOBID", NULL};
    char line[1024];
    const char *given = identity_variable("MILLIMON_JOB_KEY");
    const char *launch = given ? NULL : mpirun_launch(line, sizeof line);
    const char *job = identity_variable("SLURM_JOB_ID"); /* each task of an array has its own */
    const char *part = launch ? launch : job ? identity_slurm_step() : first_variable(namespaces);
    if (given)
        (void)snprintf(key, size, "%s", given);
    else if (job && part) /* a launch rather than its step: mpirun starts some ranks outside that */
        (void)snprintf(key, size, "%s%c%s", job, launch ? ':' : '.', part);
    else
        (void)snprintf(key, size, "%s", job ? job : part ? part : "");
}

/* Ranks inherit the variables of whatever started their launcher, so the innermost comes first. */
static const char *rank_text(void)
{
    static const char *const hydras[] = {"PMI_RANK", "PMI_ID", NULL};
    static const char *const others[] = {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK",
                                         "MV2_COMM_WORLD_RANK", NULL};
    const char *text = under_hydra() ? first_variable(hydras) : NULL;
    if (!text)
        text = first_variable(others);
    /* Slurm calls a batch script task 0, but it is no rank. */
    if (!text && (identity_slurm_step() || !identity_variable("SLURM_JOB_ID")))
        text = identity_variable("SLURM_PROCID");
    return text;
}

int32_t identity_rank(void)
{
    const char *text = rank_text();
    if (!text)
        return -1;
    char *end;
    long long rank = strtoll(text, &end, 10);
    return *end == '\0' && rank >= 0 && rank <= INT32_MAX ? (int32_t)rank : -1;
}

bool identity_family(uint8_t family[FRAME_ID_BYTES])
{
    const char *text = identity_variable(IDENTITY_FAMILY_VARIABLE);
    return text && !batch_job_differs(IDENTITY_JOB_VARIABLE) && id_parse(text, family);
}

bool identity_founds_family(void)
{
    const char *pid = identity_variable("MILLIMON_FOUNDER");
    return pid && strtol(pid, NULL, 10) == getpid();
}

/* Whether no other process can be a rank beside this one. An allocation's id is the key of all that
 * its script or shell starts, one after another; and so is a step's, if that is a single shell. */
static bool is_alone(void)
{
    char key[FRAME_MAX_TEXT_BYTES + 1];
    identity_job_key(key, sizeof key);
    if (!key[0])
        return true;
    if (identity_variable("MILLIMON_JOB_KEY") || !identity_variable("SLURM_JOB_ID") ||
        under_hydra() || mpirun_launch(key, sizeof key))
        return false;
    const char *tasks = identity_variable("SLURM_STEP_NUM_TASKS");
    return identity_slurm_step() ? tasks && strcmp(tasks, "1") == 0 : !rank_text();
}

size_t identity_append(struct frame_hello *hello, uint64_t start_ticks, void *after)
{
    struct frame_identity identity = {.header = {sizeof identity, FRAME_IDENTITY, 0},
                                      .start_ticks = start_ticks,
                                      .pid = (uint32_t)getpid(),
                                      .pid_namespace = pid_namespace_own()};
    uint8_t family[FRAME_ID_BYTES];
    const char *runs_step = getenv(IDENTITY_STEP_VARIABLE), *step = identity_slurm_step();
    bool under_run = getenv(IDENTITY_JOB_VARIABLE) && identity_family(family);
    bool observes = hello->flags & HELLO_OBSERVER;
    if (under_run && step && runs_step && strcmp(step, runs_step) != 0)
        identity.flags |= IDENTITY_OUTSIDE_TREE;
    else if (under_run && observes)
        memcpy(identity.outer, family, sizeof family);
    /* A daemon may hear of a program before it hears of its run. */
    if ((observes || under_run) && is_alone())
        identity.flags |= IDENTITY_ALONE;
    hello->flags |= HELLO_WITH_IDENTITY;
    memcpy(after, &identity, sizeof identity);
    return hello->header.size + sizeof identity;
}
