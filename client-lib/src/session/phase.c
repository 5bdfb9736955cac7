#include "client-lib/src/session/phase.h"

#include <string.h>

#include "client-lib/src/host/clock.h"
#include "client-lib/src/session/definitions.h"
#include "client-lib/src/session/session.h"
#include "client-lib/src/session/snapshot.h"

/* Changed under the session's lock. */
static uint64_t last_ordinal;
static _Atomic bool in_phase;

void phase_change(const char *string, int64_t max_cost_ns)
{
    struct name name;
    name_from_string(&name, string);
    if (!name.length && !LOAD(in_phase))
        return;
    millimon_snapshot now;
    snapshot_take(&now);
    snapshot_complete(&now, SNAPSHOT_PHASE, max_cost_ns);
    struct {
        struct frame_phase fixed;
        char text[FRAME_MAX_TEXT_BYTES];
    } frame;
    size_t size = sizeof frame.fixed + name.length;
    memcpy(frame.text, name.text, name.length);

    /* The clocks are read under the lock, so that they rise with the ordinal. */
    lock_take(&session.lock);
    frame.fixed = (struct frame_phase){
        .header = {.size = (uint32_t)size, .type = FRAME_PHASE},
        .ordinal = ++last_ordinal,
        .time_ns = clock_now_ns(),
        .cpu_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID),
        .memory_kb = {now.vmem_kb, now.rss_kb, now.pss_kb, now.swap_kb},
    };
    STORE(in_phase, name.length > 0);
    if (last_ordinal <= DEFINITIONS_MAX_PHASES)
        definitions_append(&frame, size);
    else
        session_record(&frame, FRAME_PHASE, size);
    lock_release(&session.lock);
}

void phase_after_fork(void)
{
    last_ordinal = 0;
    STORE(in_phase, false);
}
