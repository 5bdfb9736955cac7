#include "cli/bench/session.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/bench/interrupt.h"
#include "cli/bench/publish.h"
#include "cli/bench/result.h"
#include "cli/bench/show.h"
#include "cli/client/daemon.h"
#include "cli/terminal/complain.h"

static int run_instances(struct bench *bench, bool json, cJSON *result)
{
    int status = EXIT_SUCCESS;
    for (int i = 0; i < bench->suite->instance_count && !interrupt_pending(); i++) {
        const struct instance *instance = &bench->suite->instances[i];
        struct outcome outcome;
        instance_run(bench, instance, &outcome);
        if (interrupt_pending() && outcome.step != STEP_CLOSE)
            break;
        result_add(result, bench, instance, &outcome);
        if (!json)
            show_outcome(bench, instance, &outcome);
        if (show_problems(bench, instance, &outcome))
            status = EXIT_FAILURE;
    }
    return status;
}

static void store(const cJSON *result)
{
    struct daemon_address address;
    if (daemon_ensure(&address) != 0)
        complain("warning: the result is not stored: %s", address.error);
    else
        publish_result(address.socket, result);
}

static int deliver(const struct delivery *delivery, const cJSON *result, int status)
{
    if (delivery->json && json_show(result) != 0)
        return complain("out of memory");
    fflush(stdout);
    if (delivery->store)
        store(result);
    return status;
}

int session_run(struct bench *bench, const struct delivery *delivery)
{
    int error = interrupt_hold();
    if (error)
        return complain("cannot watch for signals: %s", strerror(-error));
    cJSON *result = result_begin(bench, delivery->label);
    struct failed_step failure = {0};
    /* Plain commands run as they would in the shell, unless a kernel is wanted. */
    if (bench->suite->folder[0] || bench->suite->instances[0].kernel)
        error = region_timing_start(&bench->timing, &failure);
    int status = error ? EXIT_FAILURE : run_instances(bench, delivery->json, result);
    if (error && !interrupt_pending())
        complain("%s", failure.cause);
    if (region_timing_stop(&bench->timing, &failure) != 0)
        status = complain("%s", failure.cause);
    bool interrupted = interrupt_pending();
    interrupt_release();
    if (interrupted) /* a container's first process outlives the signal */
        status = EXIT_FAILURE;
    else if (!error)
        status = deliver(delivery, result, status);
    cJSON_Delete(result);
    return status;
}
