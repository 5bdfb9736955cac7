#include "daemon/http/routes/bins.h"

#include <math.h>
#include <string.h>

#include "common/alloc.h"
#include "common/decimal.h"

enum { UCHAR_NO_DATA = 255 };

struct summary_request bins_request(const struct query *query)
{
    return (struct summary_request){
        .since_ms = query->since_ms,
        .until_ms = query->until_ms,
        .bin_ms = (int64_t)query->bin_ms,
        .points = query->points,
        .source = query->source,
    };
}

struct bin *bins_read(const struct series *series, const struct summary *plan)
{
    if (!series)
        return NULL;
    struct bin *bins = alloc_resize(NULL, plan->count + 1, sizeof *bins);
    if (plan->count > 0)
        series_read(series, plan->start_ms, plan->bin_ms, plan->count, bins);
    return bins;
}

const char *bins_format_name(unsigned format)
{
    return format == FORMAT_UCHAR ? "uchar" : "double";
}

static inline uint8_t uchar_at(const struct bin *bins, size_t index)
{
    return bins ? bin_uchar(bins[index]) : UCHAR_NO_DATA;
}

void bins_append_json(struct bytes *out, const struct bin *bins, size_t count, unsigned format)
{
    char *start = (char *)bytes_reserve(out, (count + 1) * DECIMAL_MAX_BYTES);
    char *at = start;
    *at++ = '[';
    bool has_seconds = bins && format != FORMAT_UCHAR;
    for (size_t i = 0; i < count; i++) {
        if (has_seconds)
            at = decimal_seconds(at, bins[i].busy_ns);
        else if (format == FORMAT_UCHAR)
            at = decimal_unsigned(at, uchar_at(bins, i));
        else
            at = stpcpy(at, "null");
        *at++ = ',';
    }
    at -= count > 0;
    *at++ = ']';
    out->size += (size_t)(at - start);
}

cJSON *bins_json(const struct bin *bins, size_t count, unsigned format)
{
    struct bytes text = {0};
    bins_append_json(&text, bins, count, format);
    return json_raw(&text);
}

void bins_append_csv(struct bytes *out, const struct bin *bins, const struct summary *plan,
                     unsigned format)
{
    append_text(out, format == FORMAT_UCHAR ? "time_ms,utilization\n" : "time_ms,busy_s\n");
    for (size_t i = 0; i < plan->count; i++) {
        char *start = (char *)bytes_reserve(out, 2 * DECIMAL_MAX_BYTES);
        char *at = decimal_signed(start, plan->start_ms + (int64_t)i * plan->bin_ms);
        *at++ = ',';
        if (format == FORMAT_UCHAR)
            at = decimal_unsigned(at, uchar_at(bins, i));
        else if (bins)
            at = decimal_seconds(at, bins[i].busy_ns);
        *at++ = '\n';
        out->size += (size_t)(at - start);
    }
}

/* Two divisions at once cost no more than one. Returns how many bins it wrote. */
static size_t write_pairs(uint8_t *at, const struct bin *bins, size_t count)
{
    typedef double pair __attribute__((vector_size(2 * sizeof(double))));
    size_t i = 0;
    /* A signed number converts faster, and only a sum that has wrapped does not fit in one. */
    for (; i + 1 < count && (bins[i].busy_ns | bins[i + 1].busy_ns) <= INT64_MAX; i += 2) {
        pair busy_ns = {(double)(int64_t)bins[i].busy_ns, (double)(int64_t)bins[i + 1].busy_ns};
        pair busy_s = busy_ns / (double)NS_PER_S;
        memcpy(at + i * sizeof(double), &busy_s, sizeof busy_s);
    }
    return i;
}

void bins_append_raw(struct bytes *out, const struct bin *bins, size_t count, unsigned format)
{
    size_t size = count * (format == FORMAT_UCHAR ? 1 : sizeof(double));
    uint8_t *at = bytes_reserve(out, size + 1);
    size_t done = bins && format != FORMAT_UCHAR ? write_pairs(at, bins, count) : 0;
    for (size_t i = done; i < count; i++) {
        if (format == FORMAT_UCHAR) {
            at[i] = uchar_at(bins, i);
        } else {
            double busy_s = bins ? (double)bins[i].busy_ns / NS_PER_S : NAN;
            memcpy(at + i * sizeof busy_s, &busy_s, sizeof busy_s);
        }
    }
    out->size += size;
}
