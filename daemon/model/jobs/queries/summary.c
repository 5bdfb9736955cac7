#include "daemon/model/jobs/queries/summary.h"

#include <errno.h>

#include "common/alloc.h"
#include "daemon/model/jobs/recording/watermark.h"

/* The time that may be served. Once it is final, a last bin may reach past its end. */
struct extent {
    int64_t start_ms, end_ms;
    bool final;
};

static struct extent extent_of(const struct job *job, const struct process *process)
{
    const struct life *life = process ? &process->life : &job->info.life;
    bool final = life->state != STATE_RUNNING;
    return (struct extent){life->start_ms, final ? life->end_ms : job->ready_ms, final};
}

static int64_t stored_width_ms(const struct series *series, int64_t at_ms, int64_t *until_ms)
{
    *until_ms = INT64_MAX;
    return series ? series_width_ms(series, at_ms, until_ms) : 1;
}

/* The newest bins, or as many of them as have the same width. */
static int64_t default_since_ms(const struct series *series, int64_t bin_ms, int64_t end_ms)
{
    int64_t change_ms = 0;
    int64_t width_ms = max_i64(bin_ms, stored_width_ms(series, end_ms - 1, &change_ms));
    int64_t since_ms = end_ms - (SUMMARY_DEFAULT_BINS - 1) * width_ms - 1;
    while (bin_ms == 0 && stored_width_ms(series, since_ms, &change_ms) > width_ms &&
           change_ms < end_ms)
        since_ms = change_ms;
    return since_ms;
}

/* The next of 1, 2, 5, 10, ... units: widths that read well and stay put as a range grows. */
static int64_t next_round_width(int64_t width_ms, int64_t unit_ms)
{
    int64_t factor = width_ms / unit_ms;
    int64_t decade = 1;
    while (decade * 10 <= factor)
        decade *= 10;
    if (factor < 2 * decade)
        return 2 * decade * unit_ms;
    return (factor < 5 * decade ? 5 : 10) * decade * unit_ms;
}

/* Rounding a start down may reach a coarser tier, which widens the bins again. */
static int64_t choose_width_ms(const struct series *series, const struct summary_request *request,
                               int64_t since_ms, int64_t end_ms, int64_t *change_ms)
{
    int64_t width_ms = max_i64(request->bin_ms, 1);
    for (;;) {
        int64_t stored_ms = stored_width_ms(series, floor_to(since_ms, width_ms), change_ms);
        if (width_ms % stored_ms != 0 && request->bin_ms == 0)
            width_ms = stored_ms;
        else if (width_ms % stored_ms != 0)
            width_ms = ceil_to(width_ms, stored_ms);
        else if (request->points && width_ms < SUMMARY_MAX_MS &&
                 ceil_to(end_ms, width_ms) - floor_to(since_ms, width_ms) >
                     width_ms * (int64_t)request->points)
            width_ms = next_round_width(width_ms, stored_ms);
        else {
            if (request->points || request->bin_ms >= stored_ms)
                *change_ms = INT64_MAX;
            return width_ms;
        }
    }
}

static void plan(const struct series *series, struct extent extent,
                 const struct summary_request *request, struct summary *out)
{
    int64_t until_ms = request->until_ms == SUMMARY_UNSET ? INT64_MAX : request->until_ms;
    int64_t end_ms = max_i64(min_i64(until_ms, extent.end_ms), extent.start_ms);
    int64_t since_ms = request->since_ms;
    if (since_ms == SUMMARY_UNSET && !request->points) {
        int64_t whole_ms = extent.final ? end_ms : floor_to(end_ms, max_i64(request->bin_ms, 1));
        since_ms = default_since_ms(series, request->bin_ms, whole_ms);
    }
    out->first_ms = request->first_ms ? request->first_ms : INT64_MIN;
    since_ms = max_i64(since_ms, max_i64(extent.start_ms, out->first_ms));

    int64_t change_ms = 0;
    int64_t width_ms = choose_width_ms(series, request, since_ms, end_ms, &change_ms);
    int64_t stop_ms = min_i64(ceil_to(end_ms, width_ms), change_ms);
    if (!extent.final)
        stop_ms = min_i64(stop_ms, floor_to(extent.end_ms, width_ms));

    out->series = series;
    out->ready_ms = extent.end_ms;
    out->bin_ms = width_ms;
    out->start_ms = floor_to(since_ms, width_ms);
    if (out->start_ms < out->first_ms)
        out->start_ms += width_ms;
    out->count = since_ms < end_ms
                     ? (size_t)clamp_i64((stop_ms - out->start_ms) / width_ms, 0, SUMMARY_MAX_BINS)
                     : 0;
    out->next_ms = out->start_ms + width_ms * (int64_t)out->count;
    out->ended = extent.final && max_i64(out->next_ms, since_ms) >= extent.end_ms;
}

static unsigned choose_source(const struct job *job, const struct process *process, unsigned source)
{
    if (source != SOURCE_AUTO || job == job->model->all)
        return source;
    return process ? process_source(process) : job_source(job);
}

/* Names the sum over all jobs by the sources that went into the range, or else by the latest. */
static unsigned name_mixture(const struct model *model, int64_t start_ms)
{
    const int64_t *used_ms = model->auto_used_ms;
    if (used_ms[SOURCE_REGIONS] > start_ms && used_ms[SOURCE_CPU] > start_ms)
        return SOURCE_AUTO;
    return used_ms[SOURCE_CPU] > used_ms[SOURCE_REGIONS] ? SOURCE_CPU : SOURCE_REGIONS;
}

/* Stored widths divide each other, so one that suits the coarsest series suits them all. */
static void plan_with_regions(const struct series *series, const struct region_bins *regions,
                              struct extent extent, struct summary_request request,
                              struct summary *out)
{
    for (int64_t needed_ms = SLICE_MS; needed_ms > out->bin_ms || out->bin_ms % needed_ms != 0;) {
        request.bin_ms = ceil_to(max_i64(max_i64(request.bin_ms, out->bin_ms), 1), needed_ms);
        plan(series, extent, &request, out);
        for (size_t i = 0; i < regions->count; i++)
            needed_ms = max_i64(
                needed_ms, stored_width_ms(regions->list[i].busy, out->start_ms, &(int64_t){0}));
    }
}

void summary_plan(struct job *job, const struct process *process,
                  const struct summary_request *request, int64_t now_ms, struct summary *out)
{
    struct model *model = job->model;
    if (!model->running)
        model_advance(model, now_ms); /* no scan is doing it */
    job_advance(job);
    if (process)
        process_refresh(process, request->by_region ? REFRESH_TOTALS : REFRESH_BINS);
    else if (request->by_region)
        job_refresh(job, REFRESH_TOTALS);
    struct extent extent = extent_of(job, process);
    if (job == model->all && extent.start_ms == 0)
        extent.start_ms = extent.end_ms;

    *out = (struct summary){.source = choose_source(job, process, request->source),
                            .late_ns = job->late_ns};
    const struct series *series = process ? process->busy[out->source] : job->busy[out->source];
    if (request->by_region)
        plan_with_regions(series, summary_region_bins(job, process), extent, *request, out);
    else
        plan(series, extent, request, out);
    if (out->source == SOURCE_AUTO && job == model->all)
        out->source = name_mixture(model, out->start_ms);
}

static struct row *add_row(struct row *rows, size_t *count, struct row row)
{
    rows = alloc_grow(rows, *count, sizeof row);
    rows[(*count)++] = row;
    return rows;
}

struct row *summary_rows(const struct job *job, const struct process *process, size_t *count)
{
    struct row *rows = NULL;
    *count = 0;
    for (size_t p = 0; p < job->process_count; p++) {
        const struct process *each = job->processes[p];
        size_t before = *count;
        if (process && each != process)
            continue;
        for (size_t s = 0; s < each->stream_count; s++) {
            const struct stream *stream = each->streams[s];
            for (size_t t = 0; t < stream->thread_count; t++)
                if (stream->threads[t].name || stream->threads[t].busy)
                    rows = add_row(
                        rows, count,
                        (struct row){each, stream, &stream->threads[t], stream->threads[t].busy});
        }
        if (*count == before && each->busy[SOURCE_CPU])
            rows = add_row(rows, count, (struct row){each, NULL, NULL, each->busy[SOURCE_CPU]});
    }
    return rows;
}

void summary_plan_threads(const struct job *job, const struct process *process,
                          const struct row *rows, size_t count,
                          const struct summary_request *request, struct summary *out)
{
    struct extent extent = extent_of(job, process);
    struct summary_request wider = *request;
    int64_t previous_ms = 0;
    *out = (struct summary){.source = SOURCE_REGIONS};
    plan(NULL, extent, &wider, out);
    /* Stored widths divide each other, so one that suits the coarsest thread suits them all. */
    while (out->bin_ms != previous_ms) {
        previous_ms = out->bin_ms;
        const struct series *coarsest = NULL;
        int64_t coarsest_ms = 0;
        for (size_t i = 0; i < count; i++) {
            int64_t width_ms = stored_width_ms(rows[i].busy, out->start_ms, &(int64_t){0});
            if (width_ms > coarsest_ms) {
                coarsest = rows[i].busy;
                coarsest_ms = width_ms;
            }
        }
        wider.bin_ms = coarsest_ms ? ceil_to(out->bin_ms, coarsest_ms) : out->bin_ms;
        plan(coarsest, extent, &wider, out);
    }
}

static uint64_t most_alive_ns(const struct bin *bins, size_t count)
{
    uint64_t most_ns = 0;
    for (size_t i = 0; i < count;) {
        /* Threads seldom come or go, so four at a time can mostly be passed over. */
        while (i + 4 < count && (bins[i].alive_ns | bins[i + 1].alive_ns | bins[i + 2].alive_ns |
                                 bins[i + 3].alive_ns) <= most_ns)
            i += 4;
        most_ns = bins[i].alive_ns > most_ns ? bins[i].alive_ns : most_ns;
        i++;
    }
    return most_ns;
}

/* The one bin that stands in for a plan of none. */
static struct summary bin_before(const struct summary *summary)
{
    int64_t last_ms = min_i64(summary->start_ms, summary->ready_ms) - 1;
    int64_t bin_ms = series_width_ms(summary->series, last_ms, &(int64_t){0});
    return (struct summary){.start_ms = floor_to(last_ms, bin_ms), .bin_ms = bin_ms, .count = 1};
}

int summary_require(const struct summary *summary, const struct region_bins *regions)
{
    struct summary read = summary->count == 0 && summary->series ? bin_before(summary) : *summary;
    int status = series_require(summary->series, read.start_ms, read.bin_ms, read.count);
    for (size_t i = 0; regions && summary->count > 0 && i < regions->count; i++)
        if (series_require(regions->list[i].busy, read.start_ms, read.bin_ms, read.count) != 0)
            status = -EAGAIN;
    return status;
}

uint64_t summary_threads(const struct summary *summary, const struct bin *bins)
{
    uint64_t most_ns = most_alive_ns(bins, summary->count);
    int64_t bin_ms = summary->bin_ms;
    if (summary->count == 0 && summary->series) {
        struct summary read = bin_before(summary);
        struct bin before;
        bin_ms = read.bin_ms;
        series_read(summary->series, read.start_ms, bin_ms, 1, &before);
        most_ns = read.start_ms < summary->first_ms ? 0 : before.alive_ns;
    }
    return most_ns == 0 ? 0 : (most_ns - 1) / (uint64_t)NS_PER_MS / (uint64_t)bin_ms + 1;
}
