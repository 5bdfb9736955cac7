#include "proto/identity.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *variable(const char *name)
{
    const char *value = secure_getenv(name);
    return value && value[0] ? value : NULL;
}

static const char *first_variable(const char *const *names)
{
    const char *value = NULL;
    while (*names && !value)
        value = variable(*names++);
    return value;
}

const char *identity_job_name(const char *fallback)
{
    const char *name = variable("MILLIMON_JOB");
    return name ? name : fallback;
}

void identity_job_key(char *key, size_t size)
{
    static const char *const namespaces[] = {"PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid",
                                             "PMI_KVSNAME", "PMI_JOBID", NULL};
    const char *job = variable("MILLIMON_JOB_KEY");
    const char *step = NULL;
    if (!job) {
        job = variable("SLURM_JOB_ID");
        step = job ? variable("SLURM_STEP_ID") : NULL;
    }
    if (!job)
        job = first_variable(namespaces);
    (void)snprintf(key, size, "%s%s%s", job ? job : "", step ? "." : "", step ? step : "");
}

int32_t identity_rank(void)
{
    /* Slurm's comes last: under mpirun it numbers the launcher's daemons, not the ranks. */
    static const char *const ranks[] = {"PMIX_RANK",           "OMPI_COMM_WORLD_RANK", "PMI_RANK",
                                        "MV2_COMM_WORLD_RANK", "SLURM_PROCID",         NULL};
    const char *text = first_variable(ranks);
    if (!text)
        return -1;
    char *end;
    long long rank = strtoll(text, &end, 10);
    return *end == '\0' && rank >= 0 && rank <= INT32_MAX ? (int32_t)rank : -1;
}

bool identity_family(uint8_t family[FRAME_ID_BYTES])
{
    static const char digits[] = "0123456789abcdef";
    const char *text = secure_getenv(IDENTITY_FAMILY_VARIABLE);
    if (!text || strspn(text, digits) != 2 * FRAME_ID_BYTES || text[2 * FRAME_ID_BYTES])
        return false;
    for (size_t i = 0; i < FRAME_ID_BYTES; i++)
        family[i] = (uint8_t)((strchr(digits, text[2 * i]) - digits) * 16 +
                              (strchr(digits, text[2 * i + 1]) - digits));
    return true;
}
