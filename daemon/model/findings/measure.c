#include "daemon/model/findings/measure.h"

#include <math.h>
#include <string.h>

#include "daemon/model/findings/forecast.h"
#include "daemon/model/jobs/region_table.h"

/* It goes on after a failure, so that one trip to the store brings what every process lacks. */
static int raise_to_event_peaks(struct job *job, int64_t peak[USAGE_FIELDS])
{
    int status = 0;
    for (size_t i = 0; i < job->process_count; i++) {
        struct digest digest;
        int error = events_digest(&job->processes[i]->events, 0, &digest);
        status = error ? error : status;
        for (unsigned field = 0; !error && digest.count > 0 && field < MEMORY_FIELDS; field++)
            if (digest.present & BIT(EVENT_VMEM_KB + field))
                peak[USAGE_VMEM_KB + field] =
                    max_i64(peak[USAGE_VMEM_KB + field], digest.peak[EVENT_VMEM_KB + field]);
    }
    return status;
}

int measure_overview(struct job *job, int64_t now_ms, struct overview *out)
{
    if (job->overview) {
        *out = *job->overview;
        out->regions = (struct region_list){0};
        out->region_names = (struct intern){0};
        return 0;
    }
    enum frame_source source = job_source(job);
    struct leak leak = {0};
    if (job->cgroup.limit_kb >= 0)
        job_leak(job, &leak);
    *out = (struct overview){
        .seen_ms = now_ms,
        .source = source,
        .cpu_ns = job_cpu_ns(job),
        .busy_ns = job->busy[source] ? max_i64((int64_t)job->busy_ns[source], 0) : UNMEASURED,
        .limit_in_s = job_seconds_to_limit(job, &leak),
        .balance = job_balance(job),
    };
    memcpy(out->peak, job->usage.peak, sizeof out->peak);
    return raise_to_event_peaks(job, out->peak);
}

static struct region_list copy_regions(const struct region_list *from)
{
    struct region_list list = {.errors = from->errors};
    for (size_t i = 0; i < from->count; i++) {
        struct region_figures *row = region_list_add(&list, &from->rows[i].region);
        struct region own = row->region;
        *row = from->rows[i];
        row->region = own;
    }
    return list;
}

struct region_list measure_regions(const struct job *job, const struct process *process)
{
    if (job->overview && !process)
        return copy_regions(&job->overview->regions);
    struct region_table table;
    region_table_build(&table, job, process);
    struct region_list list = {.errors = table.errors};
    for (size_t i = 0; i < table.count; i++) {
        const struct region_row *from = &table.rows[i];
        struct region_figures *row = region_list_add(&list, &from->region);
        row->processes = from->processes;
        row->mean_ns = floor((double)from->region.totals.total_ns / (double)from->processes);
        row->least = (struct extreme){from->least_ns, process_who(from->least)};
        row->most = (struct extreme){from->most_ns, process_who(from->most)};
    }
    region_table_free(&table);
    return list;
}
