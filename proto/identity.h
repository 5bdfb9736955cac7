/* Which job a process belongs to, as its environment tells it. Empty variables count as unset. */
#ifndef PROTO_IDENTITY_H
#define PROTO_IDENTITY_H

#include <stdbool.h>
#include <stddef.h>

#include "proto/frame.h"

/* MILLIMON_JOB, else `fallback`. The result belongs to the environment or to the caller. */
const char *identity_job_name(const char *fallback);

/* Writes MILLIMON_JOB_KEY, else Slurm's "JOB.STEP" or "JOB", else the MPI launcher's namespace,
 * else "". The key is cut to fit `size` bytes with its terminator. */
void identity_job_key(char *key, size_t size);

/* `millimon run` hands its stream's id down in this variable, as 32 hexadecimal digits. */
#define IDENTITY_FAMILY_VARIABLE "MILLIMON_FAMILY"

/* False, and nothing written, unless that variable holds an id. */
bool identity_family(uint8_t family[FRAME_ID_BYTES]);

/* The rank that the launcher gave this process, or -1. */
int32_t identity_rank(void);

#endif
