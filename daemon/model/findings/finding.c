#include "daemon/model/findings/finding.h"

#include <stdarg.h>
#include <string.h>

#include "common/utf8.h"

enum { NAME_BYTES = 200 };

void finding_say(struct finding *finding, const char *format, ...)
{
    size_t used = strlen(finding->summary);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(finding->summary + used, sizeof finding->summary - used, format, arguments);
    va_end(arguments);
}

void finding_point(struct finding *finding, const struct job *job, const struct site *site,
                   const char *lead)
{
    trail_of_node(&finding->at, &job->calltree, site->node);
    finding_say(finding, "%s%s", lead, trail_place(&finding->at).text);
}

struct process_name finding_name(const struct process *process)
{
    struct process_name name;
    snprintf(name.text, sizeof name.text, process->rank < 0 ? "%.*s" : "%.*s (rank %d)",
             (int)utf8_cut(process->name, strnlen(process->name, NAME_BYTES)), process->name,
             process->rank);
    return name;
}

const struct process *finding_owner(const struct job *job, uint32_t number)
{
    for (size_t i = 0; i < job->process_count; i++)
        if (job->processes[i]->index + 1 == number)
            return job->processes[i];
    return NULL;
}
