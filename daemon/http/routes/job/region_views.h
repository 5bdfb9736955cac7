/* Regions by call path and over time, which /regions and /summary add on request. */
#ifndef HTTP_ROUTES_JOB_REGION_VIEWS_H
#define HTTP_ROUTES_JOB_REGION_VIEWS_H

#include "daemon/http/routes/routes.h"
#include "daemon/model/jobs/queries/summary.h"

/* As a route. It frees the totals. */
int answer_region_tree(const struct question *question, struct region_list *totals,
                       struct reply *reply);

/* The member "regions" of /summary, with a comma before it, for the plan's bins. */
void append_region_bins(struct bytes *out, const struct question *question,
                        const struct summary *plan, const struct bin *bins);

#endif
