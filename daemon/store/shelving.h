/* The store's side of timeline/shelves.h: each shelf is a row, for as long as a series lists it. */
#ifndef STORE_SHELVING_H
#define STORE_SHELVING_H

#include "daemon/store/state.h"

/* Adds a job's old bins to the commit. Its whole save must follow. */
void shelving_collect(struct store *store, struct job *job);

/* Lets go of those that nobody reads. Call it only when they are committed. */
void shelving_unload(struct job *job);

/* The steps of a fetch, which starts zeroed. The second runs off the loop. The last frees it, and
 * returns 0 or -EBADMSG. */
struct shelf_wishes {
    struct shelf_wish {
        uint64_t id;
        struct bytes bins;
    } * list; /* by id */
    size_t count;
};
void shelving_list(struct shelf_wishes *wishes, struct job *job);
void shelving_read(struct shelf_wishes *wishes, struct database *database, uint64_t job_id);
int shelving_supply(struct shelf_wishes *wishes, struct job *job);

#endif
