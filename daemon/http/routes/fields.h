/* What several resources show in the same way. */
#ifndef HTTP_ROUTES_FIELDS_H
#define HTTP_ROUTES_FIELDS_H

#include "daemon/http/routes/routes.h"

/* "event" comes before these, as the key of the number. */
extern const char *const event_keys[EVENT_FIRST_STAT];
extern const char *const source_names[SOURCE_AUTO + 1];

static inline bool process_has_events(const struct process *process)
{
    return !process->folded &&
           (events_count(&process->events) > 0 || process->events.inbox_count > 0);
}

/* Whether the question is about this process, alone or with the rest of its job. */
static inline bool question_covers(const struct question *question, const struct process *process)
{
    return !question->process || question->process == process;
}

/* The present, or for what has ended its end: such replies never change. */
static inline int64_t life_until_ms(const struct life *life, int64_t now_ms)
{
    return life->state == STATE_RUNNING ? now_ms : life->end_ms;
}

static inline bool usage_is_time(unsigned field)
{
    return field == USAGE_USER_NS || field == USAGE_SYSTEM_NS;
}

/* A stat's name where it stands beside an event's own keys: with "stat:" before it if it could be
 * taken for another. The caller frees it. */
char *stat_key(const char *name);

/* Sets state, start_ms, end_ms, exit_code and signal; and unwatched, if it is. */
void set_life(cJSON *object, const struct life *life);

/* Sets pid and rank. */
void set_process(cJSON *object, const struct process *process);

cJSON *job_json(const struct job_info *info);

/* Busy time compared between ranks; null with fewer than two. */
cJSON *imbalance_json(const struct job *job);

/* The names of a thread's open regions, outermost first. */
cJSON *stack_json(const struct stream *stream, const struct thread *thread);

#endif
