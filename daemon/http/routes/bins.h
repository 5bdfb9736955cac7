/* The values of a run of bins, in each format and encoding. NULL bins have no data. */
#ifndef HTTP_ROUTES_BINS_H
#define HTTP_ROUTES_BINS_H

#include "daemon/http/routes/routes.h"
#include "daemon/model/jobs/summary.h"

/* No value takes less in text, with what separates it from the next. */
enum { BIN_LEAST_BYTES = 2 };

struct summary_request bins_request(const struct query *query);

/* The plan's bins of a series, for the caller to free; NULL without a series. */
struct bin *bins_read(const struct series *series, const struct summary *plan);

const char *bins_format_name(unsigned format);

cJSON *bins_json(const struct bin *bins, size_t count, unsigned format);
void bins_append_json(struct bytes *out, const struct bin *bins, size_t count, unsigned format);
void bins_append_csv(struct bytes *out, const struct bin *bins, const struct summary *plan,
                     unsigned format);
void bins_append_raw(struct bytes *out, const struct bin *bins, size_t count, unsigned format);

#endif
