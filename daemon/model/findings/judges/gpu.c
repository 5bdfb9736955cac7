/* Findings about GPUs. */
#include "daemon/model/findings/finding.h"

#define IDLE_LEAST_SHARE 0.75  /* of the time held, so one busy GPU of four is too few */
#define IDLE_LEAST_OF_WALL 0.1 /* less is a brief step of a long job */
#define HELD_LEAST_S 10        /* for each GPU; starting one takes a few */

static double seconds_of(const struct verdicts *verdicts, enum usage_field field)
{
    return finding_measured(verdicts->overview.peak[field]) / NS_PER_S;
}

static double wall_seconds(const struct verdicts *verdicts)
{
    return (double)job_wall_ms(verdicts->job, verdicts->overview.seen_ms) / 1000;
}

bool finding_is_on_gpu(const struct verdicts *verdicts)
{
    double held_s = seconds_of(verdicts, USAGE_GPU_HELD_NS);
    return 2 * held_s >= wall_seconds(verdicts) &&
           !(2 * seconds_of(verdicts, USAGE_GPU_IDLE_NS) > held_s);
}

bool judge_gpu_idle(const struct verdicts *verdicts, struct finding *finding)
{
    double held_s = seconds_of(verdicts, USAGE_GPU_HELD_NS),
           idle_s = seconds_of(verdicts, USAGE_GPU_IDLE_NS), share = idle_s / held_s,
           gpus = fmax((double)verdicts->overview.peak[USAGE_GPUS], 1),
           wall_s = wall_seconds(verdicts);
    if (verdicts->stall.since_ms || !(share >= IDLE_LEAST_SHARE) || held_s < HELD_LEAST_S * gpus ||
        idle_s < IDLE_LEAST_OF_WALL * wall_s)
        return false;
    *finding = (struct finding){
        .cost = fmin(idle_s / fmax(gpus * wall_s, held_s), 1),
        .advice = "Find what the GPUs wait for with millimon run --diagnose, or ask for fewer.",
        .evidence = {{"idle_s", idle_s}, {"held_s", held_s}, {"share", share}}};
    finding_say(finding, "The job's GPUs were idle for %.0f%% of the time that it held them.",
                100 * share);
    return true;
}

bool judge_gpu_leak(const struct verdicts *verdicts, struct finding *finding)
{
    const struct growth *growth = &verdicts->of_gpu;
    if (growth->verdict != GROWTH_STEADY)
        return false;
    double peak_kb = fmax((double)verdicts->overview.peak[USAGE_GPU_MEMORY_KB], 1);
    *finding = (struct finding){
        .cost = COST_OF_LEAK + fmin(growth->rise_kb / peak_kb, 0.99),
        .advice = "Look for device memory that each step allocates and keeps, unless a pool is "
                  "still filling.",
        .evidence = {{"gpu_kb_per_s", growth->fit.slope},
                     {"stderr_kb", growth->fit.standard_error},
                     {"points", growth->fit.points},
                     {"rise_kb", growth->rise_kb}}};
    finding_say(finding,
                "The job possibly leaks: its GPU memory rises steadily over time, by %.1f MiB.",
                growth->rise_kb / 1024);
    return true;
}
