/* What each CCS handler answers. No I/O: the time is an argument. */
#ifndef CCS_HANDLERS_H
#define CCS_HANDLERS_H

#include "daemon/model/jobs/model.h"

/* As in Charm++, all clients and both formats drain the same bins. */
struct handlers {
    struct model *model;
    int64_t drained_ms;
};

/* Appends the payload of the reply. False, with nothing appended, if there is no such handler. */
bool handlers_answer(struct handlers *handlers, const char *name, int64_t now_ms,
                     struct bytes *out);

#endif
