/* Where in the source some of a job's regions are. A program knows an OpenMP construct only by its
 * file and offset, and `run` finds the rest a moment later. It starts zeroed. */
#ifndef MODEL_JOBS_PARTS_PLACES_H
#define MODEL_JOBS_PARTS_PLACES_H

#include "common/intern.h"
#include "daemon/model/part.h"

struct places {
    struct intern names; /* as the program gave them; their numbers are places in the list */
    struct source_place {
        char *label, *function, *file;
        uint32_t line;
    } * list;
    size_t saved;
};

/* All are clean text. NULL if the name has a place already, or there are too many. */
const struct source_place *places_add(struct places *places, const char *name, const char *function,
                                      const char *file, uint32_t line);

/* The name that people should see. */
const char *places_label(const struct places *places, const char *name);

/* By that name; or NULL. */
const struct source_place *places_find(const struct places *places, const char *label);

extern const struct part places_part;

#endif
