/* The finding about a job that holds far more than it uses. */
#include "daemon/model/findings/finding.h"
#include "daemon/model/findings/sizing.h"

#define LEAST_FACTOR 2
#define LEAST_SPARE_CPUS 2
#define LEAST_SPARE_KB (1 << 20)
#define LEAST_WALL_MS 1000

bool judge_oversized(const struct verdicts *verdicts, struct finding *finding)
{
    const struct job *job = verdicts->job;
    if (!job->request.batch_job || job->info.life.state != STATE_FINISHED ||
        job_wall_ms(job, verdicts->overview.seen_ms) < LEAST_WALL_MS)
        return false;
    struct sizing sizing = sizing_of(verdicts);
    const struct resources *asked = &sizing.asked, *used = &sizing.used, *next = &sizing.suggested;
    bool has_cpus =
        asked->cpus >= LEAST_FACTOR * next->cpus && asked->cpus - next->cpus >= LEAST_SPARE_CPUS;
    bool has_memory = asked->memory_kb >= LEAST_FACTOR * next->memory_kb &&
                      asked->memory_kb - next->memory_kb >= LEAST_SPARE_KB;
    if (!sizing.is_whole || !(has_cpus || has_memory))
        return false;
    *finding = (struct finding){
        .cost = 0.01, /* it slows only the queue */
        .advice = "Unless other steps or nodes need more, ask for less, and it may start sooner.",
        .evidence = {{"asked_cpus", asked->cpus},
                     {"used_cpus", used->cpus},
                     {"asked_memory_kb", asked->memory_kb},
                     {"used_memory_kb", used->memory_kb}}};
    finding_say(finding, "At its peak the job used");
    if (has_cpus)
        finding_say(finding, " %.1f of its %.0f CPUs%s", used->cpus, asked->cpus,
                    has_memory ? " and" : "");
    if (has_memory)
        finding_say(finding, " %.0f MiB of its %.0f MiB", used->memory_kb / 1024,
                    asked->memory_kb / 1024);
    finding_say(finding, ".");
    return true;
}
