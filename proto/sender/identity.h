/* Which job a process belongs to, as its environment tells it. Empty variables count as unset. */
#ifndef PROTO_SENDER_IDENTITY_H
#define PROTO_SENDER_IDENTITY_H

#include <stdbool.h>
#include <stddef.h>

#include "proto/frames/frame.h"

/* NULL if it is unset or empty, and in a set-user-ID program. */
const char *identity_variable(const char *name);

/* MILLIMON_JOB, else `fallback`. The result belongs to the environment or to the caller. */
const char *identity_job_name(const char *fallback);

/* Writes MILLIMON_JOB_KEY, else mpirun's name for the launch (after "JOB:" under Slurm), else
 * Slurm's "JOB.STEP" or "JOB", else "". The key is cut to fit `size` bytes with its terminator.
 * Under Hydra it reads /proc, and may change errno. */
void identity_job_key(char *key, size_t size);

/* `millimon run` hands its stream's id down in this variable, as 32 hexadecimal digits. */
#define IDENTITY_FAMILY_VARIABLE "MILLIMON_FAMILY"

/* False, and nothing written, unless that variable holds an id. */
bool identity_family(uint8_t family[FRAME_ID_BYTES]);

/* Whether MILLIMON_FOUNDER holds this process's pid. It then takes the family as its stream's id,
 * which tells the daemon that it started the others. The Python module sets both variables. */
bool identity_founds_family(void);

/* The rank that the launcher gave this process, or -1. */
int32_t identity_rank(void);

#endif
