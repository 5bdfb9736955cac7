/* The newest marks and finished phases of a job, for its timeline. */
#ifndef MODEL_TIMELINE_ANNOTATIONS_H
#define MODEL_TIMELINE_ANNOTATIONS_H

#include "daemon/model/timeline/series.h"

enum { NOTES_MAX = 4096 };

struct note {
    char *name;
    int64_t start_ms, end_ms; /* equal for a mark */
    uint32_t pid;
    bool is_phase;
};

struct notes {
    struct note *ring;
    uint64_t total; /* ever added; those past NOTES_MAX pushed out the oldest */
    uint64_t saved;
};

static inline size_t notes_count(const struct notes *notes)
{
    return notes->total < NOTES_MAX ? notes->total : NOTES_MAX;
}

/* In order of arrival. */
const struct note *notes_get(const struct notes *notes, size_t index);

/* Takes the note's name. */
void notes_add(struct notes *notes, struct note note);
void notes_free(struct notes *notes);

void notes_save(struct notes *notes, enum save_scope scope, struct bytes *out);
void notes_restore(struct notes *notes, struct reader *in);

#endif
