/* Observers that had told of their end when the last daemon went. One whose acknowledgement was
 * lost comes back to say it again, and must not be taken for a new job. */
#ifndef MODEL_JOBS_JOINING_FAREWELLS_H
#define MODEL_JOBS_JOINING_FAREWELLS_H

#include "daemon/model/jobs/model.h"

/* Of a job as it was read from the history. */
void farewells_note(const struct job *job);

/* How many numbered frames of such a stream are stored. 0 for any other stream. */
uint64_t farewells_sequence(const struct model *model, uint32_t uid,
                            const uint8_t id[FRAME_ID_BYTES]);

#endif
