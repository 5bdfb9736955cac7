#include "cli/observe/tree/member.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/kcmp.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/observe/tree/command.h"
#include "common/alloc.h"
#include "common/clock.h"
#include "common/pidfd.h"
#include "proto/sender/sources.h"

enum { TEXT_BYTES = 4096 };

static bool read_stat(struct member *process)
{
    char text[TEXT_BYTES];
    struct stat_line line;
    if (procfs_reread(process->files[FILE_STAT], text, sizeof text) <= 0 ||
        !parse_stat(text, &line) || line.state == 'X' || line.threads < 1)
        return false;
    process->renamed |=
        strcmp(line.name, process->stat.name) != 0 ||
        (line.fields[STAT_STACK] && line.fields[STAT_STACK] != process->stat.fields[STAT_STACK]);
    process->stat = line;
    struct pids tids = {0};
    if (line.state == 'Z' && line.threads > 1)
        procfs_threads(process->files[FILE_FOLDER], &tids);
    process->living_tid = tids.count ? tids.items[tids.count > 1] : process->pid;
    free(tids.items);
    return true;
}

static int open_files(struct member *process)
{
    int *files = process->files;
    char path[48];
    for (int i = 0; i < PROCESS_FILES; i++)
        files[i] = -1;
    snprintf(path, sizeof path, "/proc/%d", process->pid);
    int folder = files[FILE_FOLDER] = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 || (files[FILE_STAT] = openat(folder, "stat", O_RDONLY | O_CLOEXEC)) < 0)
        return -errno;
    files[FILE_STATM] = openat(folder, "statm", O_RDONLY | O_CLOEXEC);
    files[FILE_IO] = openat(folder, "io", O_RDONLY | O_CLOEXEC);
    process->io_error = files[FILE_IO] < 0 ? errno : 0;
    snprintf(path, sizeof path, "task/%d/children", process->pid);
    files[FILE_CHILDREN] = openat(folder, path, O_RDONLY | O_CLOEXEC);
    files[FILE_PIDFD] = pidfd_of(process->pid);
    /* Reading last shows that all of them belong to one process. */
    return clock_getcpuclockid(process->pid, &process->clock) == 0 && read_stat(process) ? 0
                                                                                         : -ESRCH;
}

int member_open(pid_t pid, struct member **process)
{
    struct member *fresh = alloc_zeroed(1, sizeof *fresh);
    fresh->pid = pid;
    fresh->wait_status = -1;
    fresh->read_cpu_ns = fresh->sampled_cpu_ns = fresh->threads_cpu_ns = -1;
    int error = open_files(fresh);
    if (error) {
        member_close(fresh);
        return error;
    }
    fresh->start_ns = clock_start_ns(fresh->stat.start_ticks);
    fresh->binned_ms = fresh->start_ns / NS_PER_MS;
    *process = fresh;
    return 0;
}

void member_close(struct member *process)
{
    for (int i = 0; i < PROCESS_FILES; i++)
        if (process->files[i] >= 0)
            close(process->files[i]);
    struct thread_reading *thread = process->threads;
    HASH_CLEAR(hh, process->threads);
    for (struct thread_reading *next; thread; thread = next) {
        next = thread->hh.next;
        free(thread);
    }
    free(process);
}

/* From Linux 6.15 a pidfd keeps the status of a process that another has waited for. Older headers
 * lack these definitions, which are the first version of struct pidfd_info. */
static int kept_status(int pidfd)
{
    enum { INFO_EXIT = 8 };
    struct info {
        uint64_t mask, cgroup;
        uint32_t ids[11];
        int32_t exit_code;
    } info = {.mask = INFO_EXIT};
    bool known = ioctl(pidfd, _IOWR(0xFF, 11, struct info), &info) == 0 && (info.mask & INFO_EXIT);
    return known ? info.exit_code : -1;
}

/* The file of the whole process includes the children it waited for; that of a thread does not. */
static void read_io(struct member *process, struct totals *own, struct totals *whole)
{
    char text[TEXT_BYTES], path[48];
    if (process->files[FILE_IO] < 0)
        return;
    ssize_t length = procfs_reread(process->files[FILE_IO], text, sizeof text);
    if (!sources_read_text(FROM_IO, text, whole->values)) {
        if (length != -ESRCH)
            process->io_error = length < 0 ? (int)-length : EINVAL;
        return;
    }
    process->io_error = 0;
    if (process->stat.has_waited) {
        process->io_mixed |= process->stat.threads > 1;
        snprintf(path, sizeof path, "task/%d/io", process->pid);
        procfs_read(process->files[FILE_FOLDER], path, text, sizeof text);
        sources_read_text(FROM_IO, text, own->values);
        return;
    }
    bool has_risen = false;
    for (int field = 0; field < USAGE_FIELDS; field++)
        has_risen |= whole->values[field] > process->account.own.values[field];
    /* A child that was waited for since `stat` was read must not pass for the process's own I/O. */
    if (!has_risen || !read_stat(process) || !process->stat.has_waited)
        *own = *whole;
}

/* The clock is exact, and `system` and `user` say how to divide it. */
static void divide_cpu(struct totals *totals, int64_t cpu_ns, int64_t system, int64_t user)
{
    double system_share = system ? (double)system / (double)(system + user) : 0;
    totals->values[USAGE_SYSTEM_NS] = (int64_t)((double)cpu_ns * system_share);
    totals->values[USAGE_USER_NS] = cpu_ns - totals->values[USAGE_SYSTEM_NS];
}

static void read_account(struct member *process, int64_t cpu_ns)
{
    struct totals own = {0}, whole = {0};
    read_io(process, &own, &whole);
    const struct stat_line *stat = &process->stat;
    divide_cpu(&own, cpu_ns, stat->fields[STAT_SYSTEM], stat->fields[STAT_USER]);
    sources_read_stat(FROM_STAT, stat, own.values);
    totals_raise(&process->account.own, &own);

    whole.values[USAGE_USER_NS] = clock_ticks_to_ns(stat->fields[STAT_CHILDREN_USER]);
    whole.values[USAGE_SYSTEM_NS] = clock_ticks_to_ns(stat->fields[STAT_CHILDREN_SYSTEM]);
    uint64_t apart = METRICS_OF_CPU | sources_read_stat(FROM_STAT_CHILDREN, stat, whole.values);
    while (apart) {
        unsigned field = take_bit(&apart);
        whole.values[field] += process->account.own.values[field];
    }
    account_settle(&process->account, &whole);
    process->account.discards = stat->ignores_children;
    process->read_cpu_ns = cpu_ns;
}

bool member_has_successor(const struct member *process)
{
    return clock_read_ns(process->clock) >= 0;
}

/* What it used after its last reading is known only as far as a glance saw, and that goes by pid.
 */
static void note_gone(struct member *process)
{
    process->gone = true;
    if (process->glance_cpu_ns <= max_i64(process->read_cpu_ns, 0) || member_has_successor(process))
        return;
    struct totals own = process->account.own;
    divide_cpu(&own, process->glance_cpu_ns, own.values[USAGE_SYSTEM_NS],
               own.values[USAGE_USER_NS]);
    totals_raise(&process->account.own, &own);
    process->read_cpu_ns = process->glance_cpu_ns;
}

static bool runs_messenger(const struct member *process)
{
    char words[TEXT_BYTES];
    if (!command_may_be_messenger(process->stat.name))
        return false;
    ssize_t length = procfs_read(process->files[FILE_FOLDER], "cmdline", words, sizeof words);
    /* Within an exec or an exit there are no words. The next reading will tell. */
    return length <= 0 || command_is_messenger(words, (size_t)length);
}

void member_read(struct member *process, int64_t now_ns)
{
    /* The clock goes by pid, so it is believed only if the process is still there afterwards. */
    int64_t cpu_ns = clock_read_ns(process->clock);
    if (cpu_ns >= 0 && read_stat(process))
        read_account(process, cpu_ns);
    else
        note_gone(process);
    process->is_messenger = runs_messenger(process);
    bool zombie = !process->gone && process->stat.state == 'Z' && process->stat.threads == 1;
    if ((zombie || process->gone) && !process->end_ns)
        process->end_ns = process->left_ns ? process->left_ns : now_ns;
    /* The kernel shows the status to those who may read `io`, and 0 to others. */
    if (zombie && (process->stat.wait_status || !process->io_error))
        process->wait_status = process->stat.wait_status;
    if (process->gone && process->wait_status < 0)
        process->wait_status = kept_status(process->files[FILE_PIDFD]);
}

bool member_has_ended(const struct member *process)
{
    char text[TEXT_BYTES];
    struct stat_line line;
    return procfs_reread(process->files[FILE_STAT], text, sizeof text) == -ESRCH ||
           (parse_stat(text, &line) && line.state == 'Z' && line.threads == 1);
}

int64_t member_faults(const struct member *process)
{
    const int64_t *own = process->account.own.values;
    return own[USAGE_MINOR_FAULTS] + own[USAGE_MAJOR_FAULTS];
}

static ssize_t read_memory_file(const struct member *process, const char *name, char *text,
                                size_t size)
{
    char path[64];
    snprintf(path, sizeof path, "task/%d/%s", process->living_tid, name);
    return procfs_read(process->files[FILE_FOLDER], process->stat.state == 'Z' ? path : name, text,
                       size);
}

/* Vmem and rss, or nothing once it has no memory. */
static struct sample read_statm(const struct member *process)
{
    char text[TEXT_BYTES];
    if (process->stat.state == 'Z')
        read_memory_file(process, "statm", text, sizeof text);
    else
        procfs_reread(process->files[FILE_STATM], text, sizeof text);
    struct sample sizes = {0};
    if (parse_statm(text, &sizes.values[USAGE_VMEM_KB], &sizes.values[USAGE_RSS_KB]))
        sizes.present = BIT(USAGE_VMEM_KB) | BIT(USAGE_RSS_KB);
    return sizes;
}

static bool shares_address_space(const struct member *process, const struct member *parent)
{
    long order = syscall(SYS_kcmp, process->living_tid, parent->living_tid, KCMP_VM, 0, 0);
    if (order >= 0)
        return order == 0;
    /* Containers refuse kcmp. A copy by fork starts without its parent's pages of files, so sizes
     * that agree to the page tell the same. The parent's may move meanwhile. */
    struct sample before = read_statm(parent);
    struct sample own = read_statm(process);
    struct sample after = read_statm(parent);
    bool agree = true;
    for (int field = USAGE_VMEM_KB; field <= USAGE_RSS_KB; field++)
        agree &= own.values[field] == clamp_i64(own.values[field],
                                                min_i64(before.values[field], after.values[field]),
                                                max_i64(before.values[field], after.values[field]));
    return agree;
}

void member_note_mark(struct member *process, int64_t mark_kb)
{
    struct memory *memory = &process->memory;
    int64_t faults = member_faults(process) - memory->faults;
    int64_t stack = process->stat.fields[STAT_STACK];
    /* After an exec, which a new child has mostly made, it vouches only for so many pages. A zombie
     * shows no stack. */
    if (stack && stack != memory->stack && (memory->stack || process->parent))
        faults = min_i64(faults, (mark_kb + process->library.footprint.peak_kb) / memory_page_kb());
    memory->marked_faults += faults;
    memory->faults = member_faults(process);
    memory->stack = stack;
    memory->mark_kb = mark_kb;
    memory->peak_kb = max_i64(memory->peak_kb, mark_kb);
}

void member_read_levels(struct member *process)
{
    struct member *parent = process->parent;
    process->may_have_grown |= process->may_lend || !process->owns_memory ||
                               member_faults(process) != process->memory.faults;
    /* Sharing can only end. It is asked first, lest an exec pass the parent's sizes for its own. */
    bool borrows = !process->owns_memory && process->stat.is_copy && parent &&
                   shares_address_space(process, parent);
    process->owns_memory = !borrows;
    process->may_lend = false;
    if (borrows)
        parent->may_lend = true;

    char status[PARSE_STATUS_BYTES];
    bool counts = !process->is_messenger && !borrows;
    struct sample *levels = &process->levels;
    int64_t earlier_vmem_kb = levels->values[USAGE_VMEM_KB] + process->library.footprint.vmem_kb;
    *levels = counts ? read_statm(process) : (struct sample){0};
    bool has_moved = process->may_have_grown || levels->values[USAGE_VMEM_KB] != earlier_vmem_kb;
    ssize_t length = (counts && has_moved) || sources_metrics(FROM_STATUS)
                         ? read_memory_file(process, "status", status, sizeof status)
                         : 0;
    /* The library may have started since `stat` was read. */
    int64_t threads = process->stat.threads;
    if (length > 0)
        parse_keyed(status, "Threads:", &threads);
    library_leave_out(&process->library, process->files[FILE_FOLDER], process->living_tid,
                      (int)threads, levels);
    /* If the process has ended meanwhile, a library that was in those figures cannot be found. */
    bool is_doubtful = length < 0 || (!process->library.fd && (length > 0 || threads > 1));
    if (is_doubtful && !read_statm(process).present) {
        *levels = (struct sample){0};
        length = 0;
    }
    process->is_leaving = counts && !levels->present;
    process->is_hidden |= length < 0 && levels->present && process->stat.state != 'Z';
    int64_t mark_kb;
    if (length > 0 && counts && parse_keyed(status, "VmHWM:", &mark_kb))
        member_note_mark(process, footprint_leave_out(mark_kb, process->library.footprint.peak_kb));
    if (!process->is_leaving)
        process->memory.faults = member_faults(process);
    process->memory.rss_kb = levels->values[USAGE_RSS_KB];
    levels->present |= sources_read_stat(FROM_STAT, &process->stat, levels->values);
    if (length > 0)
        levels->present |= sources_read_text(FROM_STATUS, status, levels->values);
    process->sampled_cpu_ns = process->read_cpu_ns;
}

bool member_has_memory(const struct member *process)
{
    return !process->end_ns && sample_has(&process->levels, USAGE_RSS_KB);
}

void member_read_pss(struct member *process, int64_t now_ns)
{
    char text[TEXT_BYTES];
    ssize_t length = read_memory_file(process, "smaps_rollup", text, sizeof text);
    bool read = parse_rollup(text, &process->pss_kb, &process->swap_kb);
    process->pss_kb = library_leave_out_of_pss(&process->library, text, process->pss_kb);
    process->pss_error = read                                        ? 0
                         : length < 0 && read_statm(process).present ? (int)-length
                                                                     : ESRCH;
    process->pss_ns = read ? now_ns : 0;
    process->pss_memory = process->memory;
}

void member_children(const struct member *process, struct pids *children)
{
    if (process->files[FILE_CHILDREN] < 0)
        procfs_search_children(process->pid, children);
    else if (process->stat.threads == 1)
        procfs_children(process->files[FILE_CHILDREN], children);
    else
        procfs_children_of_threads(process->files[FILE_FOLDER], children);
}

bool member_threads_are_stale(const struct member *process)
{
    return process->threads_cpu_ns != process->read_cpu_ns;
}

int64_t member_code_mark(const struct member *process)
{
    char text[TEXT_BYTES];
    int64_t pages[6] = {0}; /* all of them first, and those of data last */
    const char *at = text;
    procfs_reread(process->files[FILE_STATM], text, sizeof text);
    for (size_t i = 0; i < sizeof pages / sizeof *pages && parse_number(&at, &pages[i]);)
        i++;
    return (pages[0] - pages[5] + process->stat.fields[STAT_STACK]) * 2 + 1;
}

struct sample member_sample(const struct member *process, int64_t now_ns)
{
    struct sample sample = process->end_ns ? (struct sample){0} : process->levels;
    sample.time_ns = now_ns;
    if (!process->end_ns)
        sample_set(&sample, USAGE_THREADS, process->stat.threads - (process->stat.state == 'Z'));
    if (!process->end_ns && process->pss_ns) {
        sample_set(&sample, USAGE_PSS_KB, process->pss_kb);
        sample_set(&sample, USAGE_SWAP_KB, process->swap_kb);
    }
    uint64_t more = (process->io_error || process->io_mixed ? 0 : sources_metrics(FROM_IO)) |
                    (member_threads_are_stale(process) ? 0 : process->thread_metrics);
    totals_show(&process->account.own, more, &sample);
    return sample;
}
