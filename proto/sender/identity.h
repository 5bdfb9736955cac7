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

/* The step that srun started this process in, or NULL. */
const char *identity_slurm_step(void);

/* `millimon run` hands down its stream's id, as 32 hexadecimal digits; its batch job; and its step.
 * The last two may be empty. */
#define IDENTITY_FAMILY_VARIABLE "MILLIMON_FAMILY"
#define IDENTITY_JOB_VARIABLE "MILLIMON_FAMILY_JOB"
#define IDENTITY_STEP_VARIABLE "MILLIMON_FAMILY_STEP"

/* False, and nothing written, unless the first holds an id that is meant for this batch job. */
bool identity_family(uint8_t family[FRAME_ID_BYTES]);

/* Whether MILLIMON_FOUNDER holds this process's pid. It then takes the family as its stream's id,
 * which tells the daemon that it started the others. The Python module sets both variables. */
bool identity_founds_family(void);

/* The rank that the launcher gave this process, or -1. */
int32_t identity_rank(void);

/* Marks a HELLO that has its size and flags, and writes its IDENTITY after it. `start_ticks` are
 * this process's own. Returns the size of both. It reads /proc, and may change errno. */
size_t identity_append(struct frame_hello *hello, uint64_t start_ticks, void *after);

#endif
