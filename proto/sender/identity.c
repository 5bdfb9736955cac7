#include "proto/sender/identity.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "proto/frames/id.h"
#include "proto/sender/parse.h"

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

/* Reads the start of a process's file as a string, and returns its length. */
static size_t read_proc(pid_t pid, const char *name, char *text, size_t size)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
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
    pid_t pid = getppid();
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
static const char *slurm_step(void)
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
    const char *part = launch ? launch : job ? slurm_step() : first_variable(namespaces);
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
    if (!text && (slurm_step() || !identity_variable("SLURM_JOB_ID")))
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
    return text && id_parse(text, family);
}

bool identity_founds_family(void)
{
    const char *pid = identity_variable("MILLIMON_FOUNDER");
    return pid && strtol(pid, NULL, 10) == getpid();
}
