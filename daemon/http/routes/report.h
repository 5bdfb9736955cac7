/* What the layouts of /report share. */
#ifndef HTTP_ROUTES_REPORT_H
#define HTTP_ROUTES_REPORT_H

#include "daemon/http/routes/routes.h"

static inline bool digest_measured(const struct digest *digest, unsigned field)
{
    return digest->count > 0 && (digest->present & BIT(field));
}

static inline struct trend digest_trend(const struct digest *digest, unsigned field)
{
    return digest_measured(digest, field) ? digest->trend[field] : (struct trend){0};
}

/* Call job_refresh first. */
route_function report_as_perfmonmt;

#endif
