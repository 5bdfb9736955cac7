/* Which CPU time is plain: that of processes without regions, which SOURCE_AUTO adds to the regions
 * of the others.
 *
 * An observer's bins are of its whole tree, and it cannot name each process that came and went. But
 * a process with regions can always tell its own CPU time. So that is owed, and is taken out of the
 * observer's next bins; what remains is plain. */
#ifndef MODEL_JOBS_RECORDING_MIXTURE_H
#define MODEL_JOBS_RECORDING_MIXTURE_H

#include "daemon/model/jobs/model.h"

/* A process tells its own usage. What it had used when it first did so is plain. */
void mixture_note_usage(struct process *process, const struct usage_sample *sample);

/* Call it before bins of a source are added. Once a job has both, it gets its SOURCE_AUTO. */
void mixture_prepare(struct job *job, enum frame_source source);

/* Fills `plain` with that part of each of a stream's cpu bins. Returns false if there is none. */
bool mixture_sort(const struct stream *stream, const struct bin_run *run, struct bin *plain);

/* At the end of a job, owns up to what was never taken out. */
void mixture_finish(struct job *job);

#endif
