#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/client/api.h"
#include "cli/client/daemon.h"
#include "cli/commands/commands.h"
#include "cli/observe/cpu/cpu.h"
#include "cli/observe/tree/procfs.h"
#include "cli/terminal/arguments.h"
#include "cli/terminal/format.h"
#include "cli/terminal/page.h"

#define GOOD "ok    "
#define WARNING "warn  "
#define FAILURE "FAIL  "
#define REMEDY "      -> "

static const char help[] =
    "usage: millimon doctor [--url URL]\n\n"
    "Checks the daemon, its history and its loss counters, and how this machine lets\n"
    "CPU time be measured. Says what to do about each problem. The exit status is 1\n"
    "if a check fails; warnings do not count.\n\n" ARGUMENTS_URL_HELP "\n"
    "Examples:\n"
    "  millimon doctor\n"
    "  MILLIMON_SOCKET=/run/millimon/millimon.sock millimon doctor\n";

enum { TIMEOUT_MS = 2000 };

/* In place of the daemon's pid. */
enum { HELD_BY_SYSTEM = -1, HELD_BY_USER = -2 };

/* The first whose prefix fits counts. Without a remedy it is housekeeping, not loss. */
static const struct advice {
    const char *prefix, *remedy;
} advice[] = {
    {"jobs_expired", NULL},
    {"benchmarks_expired", NULL},
    {"notes_dropped", NULL},
    {"tallies_dropped", NULL},
    {"processes_folded", NULL},
    {"events_thinned", NULL},
    {"frames_dropped", "A program outran the daemon, or ran while it was away. Keep the daemon "
                       "running, or record fewer events with MILLIMON_SAMPLING."},
    {"events_dropped", "Keep the daemon running, or record fewer events with MILLIMON_SAMPLING."},
    {"history_lost", "Keep the state folder where the next daemon finds it."},
    {"missing_threads", "A program was killed while the daemon was held up."},
    {"frames_cut", "A client died while sending. That is harmless after a kill."},
    {"frames_unknown", "A client is newer than the daemon: upgrade millimond."},
    {"versions_refused", "A client is newer than the daemon: upgrade millimond."},
    {"frames_", "A client breaks the protocol. MILLIMON_LOG=1 makes the library say why."},
    {"segments_refused", "Use a library and a daemon of the same version."},
    {"boards_invalid", "A program overwrote the library's memory: look for a stray write in it."},
    {"boards_overrun", "The daemon was held up. Totals are right, but some bins are smoothed."},
    {"calls_refused", "Use fewer names and threads; put no numbers into the names of regions."},
    {"names_refused", "Use fewer names, or raise millimond's --max-names-per-user."},
    {"shares_refused", "Totals are right. To see each thread's part, use fewer names or threads."},
    {"samples_truncated", "Totals are right. For more detail, raise --max-profile-nodes."},
    {"memos_refused", "Measure fewer functions, or in fewer of a job's processes."},
    {"processes_refused", "Raise millimond's --max-processes and --max-processes-per-user."},
    {"connections_refused", "Raise millimond's --max-processes, and its limit on open files."},
    {"http_connections_refused", "Raise millimond's --max-http-connections."},
    {"http_replies_refused", "Ask for less at a time, or raise millimond's --max-reply-mb."},
    {"http_requests_denied", "Someone lacked the token: millimon url prints a working address."},
    {"benchmarks_refused",
     "A client stopped midway, or needs a higher --max-benchmark-mb-per-user."},
    {"ccs_requests_refused",
     "Only Charm++'s live summary requests belong on millimond's --ccs port."},
    {"store_errors", "Check the disk that holds the state folder, and the daemon's log."},
    {"jobs_lost", "Check the disk that holds the state folder, and the daemon's log."},
    {"", "See the daemon's log, and the counter's description in /metrics."},
};

static void check_counters(const cJSON *counters)
{
    bool lost = false;
    const cJSON *counter = NULL;
    cJSON_ArrayForEach (counter, counters) {
        if (!counter->string || !(json_value(counter) > 0))
            continue;
        const struct advice *entry = advice;
        while (strncmp(counter->string, entry->prefix, strlen(entry->prefix)) != 0)
            entry++;
        if (!entry->remedy)
            continue;
        lost = true;
        page_paragraph(stdout, WARNING, "loss: %s is %s since the daemon started", counter->string,
                       json_digits(counter, "").text);
        page_paragraph(stdout, REMEDY, "%s", entry->remedy);
    }
    if (!lost)
        page_paragraph(stdout, GOOD, "loss: nothing lost or refused since the daemon started");
}

static void check_version(const char *version)
{
    bool same = strcmp(version, MILLIMON_VERSION_STRING) == 0;
    page_paragraph(stdout, same ? GOOD : WARNING, "versions: millimon %s, millimond %s",
                   MILLIMON_VERSION_STRING, version);
    if (!same)
        page_paragraph(stdout, REMEDY, "Install the same version of both, and restart the daemon.");
}

static bool check_store(const cJSON *status)
{
    if (cJSON_IsTrue(json_at(status, "store.ok"))) {
        page_paragraph(stdout, GOOD, "history: %s, kept for %s days",
                       format_bytes(json_number(status, "store.size_bytes")).text,
                       json_digits(status, "store.retain_days").text);
        return true;
    }
    page_paragraph(stdout, FAILURE, "history: not being stored: %s",
                   json_string(status, "store.error"));
    page_paragraph(stdout, REMEDY,
                   "Make room on the disk that holds the state folder, or restart the daemon with "
                   "MILLIMON_STATE_DIR on a local disk. Live data is still served.");
    return false;
}

/* `error` is that of opening it. */
static bool check_daemon(struct api *api, int error, pid_t pid)
{
    if (error) {
        page_paragraph(stdout, FAILURE, "daemon: %s", api->error);
        return false;
    }
    cJSON *status = NULL;
    api->timeout_ms = TIMEOUT_MS;
    error = api_get(api, "/status", NULL, &status);
    if (error) {
        page_paragraph(stdout, FAILURE, "daemon: %s", api->error);
        const char *whose = pid == HELD_BY_USER ? " --user" : "";
        if (pid == HELD_BY_SYSTEM || pid == HELD_BY_USER)
            page_paragraph(
                stdout, REMEDY,
                "The service may be unable to start: see systemctl%s status millimon and "
                "journalctl%s -u millimon.",
                whose, whose);
        else if (error == -ETIMEDOUT && pid > 1)
            page_paragraph(stdout, REMEDY, "Resume it with kill -CONT %d, or end it.", (int)pid);
        else
            page_paragraph(stdout, REMEDY, "%s",
                           api->socket[0] ? "Restart the daemon."
                                          : "Check the URL, and that daemon's --listen and token.");
        return false;
    }
    page_paragraph(stdout, GOOD, "daemon: serves %s; running jobs: %s",
                   api->socket[0] ? json_string(status, "url") : api->base,
                   json_digits(status, "jobs_running").text);
    check_version(json_string(status, "version"));
    bool good = check_store(status);
    check_counters(json_at(status, "counters"));
    cJSON_Delete(status);
    return good;
}

/* The peer of a socket is whoever made it, not who serves it. */
static bool is_systemd(pid_t pid)
{
    char name[32];
    procfs_read(AT_FDCWD, format_figure("/proc/%d/comm", (int)pid).text, name, sizeof name);
    return strcmp(name, "systemd\n") == 0 || (pid == 1 && strcmp(name, "millimond\n") != 0);
}

static bool check_local(struct api *api)
{
    struct daemon_address address;
    bool absent = daemon_find(&address) != 0;
    if (absent && daemon_ensure(&address, DAEMON_TO_ASK) != 0) {
        page_paragraph(stdout, FAILURE, "socket: %s", address.error);
        page_paragraph(stdout, REMEDY,
                       "Check MILLIMON_SOCKET, MILLIMON_STATE_DIR and MILLIMON_LISTEN, or run "
                       "millimond in a terminal to see what it says.");
        return false;
    }
    pid_t pid = 0;
    uid_t uid = 0;
    struct figure owner = {""};
    bool is_known = daemon_identify(address.socket, &pid, &uid) == 0 && pid > 0;
    if (is_known && is_systemd(pid)) {
        owner = format_figure(", held by systemd");
        pid = pid == 1 ? HELD_BY_SYSTEM : HELD_BY_USER;
    } else if (is_known) {
        owner = format_figure(", held by pid %d of %s user", (int)pid,
                              uid == geteuid() ? "this" : "another");
    }
    if (address.is_spare && address.error[0]) {
        page_paragraph(stdout, WARNING, "socket: %s", address.error);
        page_paragraph(stdout, REMEDY,
                       "Until that is mended, jobs go to a spare daemon, whose "
                       "history lies beside its socket and may not last.");
    }
    page_paragraph(stdout, GOOD, "socket: %s%s%s", address.socket, owner.text,
                   absent ? ", which was started just now" : "");
    return check_daemon(api, api_open_socket(api, address.socket), pid);
}

static void check_cpu_method(void)
{
    struct rings_refusal probe = cpu_probe();
    if (!probe.reason[0]) {
        page_paragraph(stdout, GOOD,
                       "cpu method: switches, exact to the millisecond, since the kernel gives "
                       "context-switch records. A job that switches very often is polled instead.");
        return;
    }
    page_paragraph(stdout, WARNING, "cpu method: polling, with right totals but coarser bins: %s",
                   probe.reason);
    if (probe.remedy[0])
        page_paragraph(stdout, REMEDY, "%s", probe.remedy);
}

static void check_clock(void)
{
    char source[32];
    if (procfs_read(AT_FDCWD, "/sys/devices/system/clocksource/clocksource0/current_clocksource",
                    source, sizeof source) <= 0)
        snprintf(source, sizeof source, "unknown");
    source[strcspn(source, "\n")] = '\0';
    bool slow = strcmp(source, "hpet") == 0 || strcmp(source, "acpi_pm") == 0 ||
                strcmp(source, "jiffies") == 0;
    page_paragraph(stdout, slow ? WARNING : GOOD, "clock source: %s, so regions read %s", source,
                   strcmp(source, "tsc") == 0 ? "the processor's counter" : "CLOCK_MONOTONIC");
    if (slow)
        page_paragraph(stdout, REMEDY,
                       "That source is slow or coarse, so avoid very short regions. The kernel's "
                       "log says why it chose no better one.");
}

static void check_environment(void)
{
    const char *disable = getenv("MILLIMON_DISABLE");
    if (!disable || !disable[0] || strcmp(disable, "0") == 0)
        return;
    page_paragraph(stdout, WARNING, "library: turned off by MILLIMON_DISABLE");
    page_paragraph(stdout, REMEDY, "Unset it to get regions and events.");
}

int command_doctor(int argc, char **argv)
{
    struct arguments arguments = {.help = help, .takes_url = true};
    if (!arguments_parse(&arguments, argc, argv))
        return arguments.status;
    struct api api = {0};
    bool good = arguments.url ? check_daemon(&api, api_open_url(&api, arguments.url), 0)
                              : check_local(&api);
    api_close(&api);
    /* This machine's kernel says nothing about another's. */
    if (!arguments.url) {
        check_cpu_method();
        check_clock();
        check_environment();
    }
    return good ? EXIT_SUCCESS : EXIT_FAILURE;
}
