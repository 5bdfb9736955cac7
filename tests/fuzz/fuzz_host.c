/* What `run` and the library read of their machine. The first byte picks a reader. The rest is
 * texts that end in NUL: a variable as NAME=VALUE, or the end of a file's path and then its text.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/observe/batch/slurm.h"
#include "cli/observe/stacks/jit.h"
#include "cli/observe/tree/cgroup.h"
#include "cli/observe/tree/cpuset.h"
#include "cli/observe/tree/procfs.h"
#include "cli/observe/tree/waits.h"
#include "common/alloc.h"
#include "common/demangle.h"
#include "proto/sender/identity.h"
#include "proto/sender/sources.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/machine.h"

enum { MOST_VARIABLES = 32, PID = 42 };

/* Each parser gets any file, in a block that ends where the text does. */
static void read_proc(const char *text)
{
    struct stat_line line;
    int64_t values[USAGE_FIELDS];
    if (parse_stat(text, &line)) {
        REQUIRE(strnlen(line.name, sizeof line.name) < sizeof line.name);
        sources_read_stat(FROM_STAT, &line, values);
        sources_read_stat(FROM_STAT_CHILDREN, &line, values);
    }
    for (enum metric_source source = FROM_IO; source <= FROM_THREADS; source++)
        for (uint64_t found = sources_read_text(source, text, values); found;)
            REQUIRE(values[take_bit(&found)] >= 0);
    REQUIRE(!parse_statm(text, &values[0], &values[1]) || (values[0] > 0 && values[1] >= 0));
    REQUIRE(!parse_rollup(text, &values[0], &values[1]) || (values[0] >= 0 && values[1] >= 0));
    parse_inner_pid(text, values);
    parse_network(text, values);

    struct pids pids = {0};
    int fd = open("children", O_RDONLY);
    procfs_children(fd, &pids);
    close(fd);
    free(pids.items);

    struct wait wait;
    machine_add_file("", text, strlen(text));
    wait_read(&(struct member){.files = {-1}}, PID, NULL, &wait);
}

static void read_cgroups(const char *text)
{
    (void)text;
    struct uplink *uplink = machine_uplink();
    struct cgroup_reader cgroup;
    struct cgroup_quota quota;
    struct cpuset set;
    cgroup_find(&cgroup, PID);
    cgroup_find_quota(&quota, PID);
    cpuset_open(&set, PID);
    REQUIRE(set.count <= CPUSET_MAX_CPUS);
    cgroup_send(&cgroup, uplink);
    cgroup_send_quota(&quota, uplink);
    if (cgroup.files && cgroup.first_oom_kills > 0) {
        cgroup.first_oom_kills = cgroup.last_oom_kills = 0; /* as if those came since */
        cgroup_send(&cgroup, uplink);
    }
    machine_deliver(uplink);
}

static void read_launchers(const char *text)
{
    (void)text;
    char key[FRAME_MAX_TEXT_BYTES + 1];
    struct frame_identity identity;
    struct slurm_job job;
    identity_job_key(key, sizeof key);
    identity_founds_family();
    identity_append(&(struct frame_hello){.flags = HELLO_OBSERVER}, 1, &identity);
    REQUIRE(identity_rank() >= -1);
    slurm_find(&job);
    slurm_poll(&job);
    REQUIRE(job.cpus >= 0 && job.memory_kb >= 0 && job.time_s >= 0);
}

static void read_perf_map(const char *text)
{
    static struct modules modules;
    struct jit jit = {0};
    jit_read(&jit, PID, 0);
    size_t count = jit.count;
    jit_read(&jit, PID, 0);
    REQUIRE(jit.count == count);
    for (const char *line = text; line; line = strchr(line + (*line != '\0'), '\n'))
        jit_place(&jit, &modules, strtoull(line, NULL, 16));
    while (modules.jit_count > 0)
        free((char *)modules.jit_names[--modules.jit_count]);
    jit_free(&jit);
}

static void read_symbol(const char *text)
{
    char *name = demangle(text);
    free(demangle_shorten(name ? name : text));
    free(name);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* Each gets the last file's text. seeds.py has the same order. */
    static void (*const readers[])(const char *) = {read_proc, read_cgroups, read_launchers,
                                                    read_perf_map, read_symbol};
    if (size == 0)
        return 0;
    char *texts = memcpy(alloc_zeroed(size + 1, 1), data + 1, size - 1);
    char *variables[MOST_VARIABLES + 1] = {0}, **real_variables = environ;
    const char *last = "";
    size_t count = 0;
    machine_start();
    for (char *name = texts; name < texts + size - 1; name += strlen(name) + 1) {
        if (strchr(name, '=') && count < MOST_VARIABLES) {
            variables[count++] = name;
            continue;
        }
        last = name + strlen(name) + 1;
        machine_add_file(name, last, strlen(last));
        name = (char *)last;
    }
    char *text = alloc_text(last);
    environ = variables;
    readers[data[0] % (sizeof readers / sizeof *readers)](text);
    environ = real_variables;
    machine_stop();
    free(text);
    free(texts);
    return 0;
}
