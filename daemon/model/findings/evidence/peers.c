#include "daemon/model/findings/evidence/peers.h"

#include <math.h>
#include <stdlib.h>

#include "daemon/model/findings/evidence/crew.h"
#include "daemon/model/jobs/model.h"

#define LEAST_EXCESS_NS 2.5e8
/* Of the process's life, and of the busiest thread's busy time. */
#define LEAST_EXCESS_SHARE 0.1
#define LEAST_LOSS_SHARE 0.2
/* Where even the busiest thread has time to spare, nobody waits for it. */
#define LEAST_LOAD 0.75
#define MOST_DELAY_SHARE 0.15

/* The busiest of all may have another role, such as a main thread that waits in a region. */
enum { ROLES = 3 };

static bool set_out_together(const struct crew *crew, const struct worker *worker,
                             const struct worker *busiest)
{
    /* An observer adds up the samples of each second. */
    double delay_ns = MOST_DELAY_SHARE * busiest->busy_ns + (crew->stream ? 0 : 1e9);
    return worker->busy_ns > 0 && worker->name_hash == busiest->name_hash &&
           worker->end_ns > busiest->start_ns &&
           fabs(worker->start_ns - busiest->start_ns) <= delay_ns;
}

/* Of those that have set out with the busiest, and are alike if that is asked. */
static struct peers sum_up(const struct crew *crew, const struct worker *busiest, bool are_alike)
{
    struct peers peers = {crew->process, .busiest_tid = busiest->tid, .most_ns = busiest->busy_ns};
    for (const struct worker *worker = crew->list; worker < crew->list + crew->count; worker++) {
        if (set_out_together(crew, worker, busiest) && (worker->is_alike || !are_alike)) {
            peers.count++;
            peers.lost_ns += busiest->busy_ns - worker->busy_ns;
        }
    }
    return peers;
}

static void judge_role(struct crew *crew, const struct worker *busiest, double life_ns,
                       struct peers *worst)
{
    double least_ns = fmax(fmax(LEAST_EXCESS_NS, LEAST_EXCESS_SHARE * life_ns),
                           LEAST_LOSS_SHARE * busiest->busy_ns);
    if (busiest->busy_ns < LEAST_LOAD * (busiest->end_ns - busiest->start_ns) ||
        sum_up(crew, busiest, false).lost_ns < 2 * least_ns)
        return;
    char *work = crew_compare(crew, (size_t)(busiest - crew->list));
    struct peers peers = sum_up(crew, busiest, true);
    double count = (double)peers.count;
    /* A wait for a CPU lengthens the busiest's regions, but only takes from another's samples. */
    double doubt_ns = (crew->stream ? count - 1 : 1) * crew->most_cpu_wait_ns;
    bool is_worst =
        work && peers.lost_ns > worst->lost_ns && peers.lost_ns - doubt_ns >= count * least_ns;
    peers.work = work;
    free(is_worst ? worst->work : work);
    *worst = is_worst ? peers : *worst;
}

static void judge_crew(struct crew *crew, double life_ns, struct peers *worst)
{
    for (int role = 0; role < ROLES; role++) {
        const struct worker *busiest = crew->list;
        for (size_t i = 1; i < crew->count; i++)
            busiest = crew->list[i].busy_ns > busiest->busy_ns ? &crew->list[i] : busiest;
        judge_role(crew, busiest, life_ns, worst);
        for (size_t i = 0; i < crew->count; i++)
            if (crew->list[i].is_alike || &crew->list[i] == busiest)
                crew->list[i].busy_ns = 0;
    }
}

struct peers job_uneven_peers(const struct job *job, int64_t now_ms)
{
    struct peers worst = {0};
    for (size_t p = 0; p < job->process_count; p++) {
        job_give_way(job);
        const struct life *life = &job->processes[p]->life;
        double life_ms = (double)job_until(job, life, now_ms) - (double)life->start_ms;
        struct crew crew = crew_of(job->processes[p]);
        if (crew.count > 1)
            judge_crew(&crew, life_ms * NS_PER_MS, &worst);
        free(crew.list);
    }
    return worst;
}
