#include "cli/observe/tree/tree.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/observe/tree/tasks.h"
#include "common/clock.h"
#include "proto/sender/sources.h"

enum {
    MAX_PROCESSES = 4096,
    GLANCE_QUIET_PROCESSES = 8, /* read in one glance */
    GLANCE_MAX_TURNS = 8,
    QUIET_SHARE = 20, /* a quiet process uses less than this fraction of a CPU */
    /* A thread is charged five times what reading it costs, so the share is 0.02%. */
    THREADS_PER_MILLE = 1,
    THREAD_CHARGE_NS = 100000,
    THREADS_BURST_NS = 100 * THREAD_CHARGE_NS,
    EXEC_MOST_KB = 512, /* what execvp touches, and the kernel's counters lag by */
};

struct member *tree_find(const struct tree *tree, pid_t pid)
{
    struct member *process;
    HASH_FIND_INT(tree->processes, &pid, process);
    return process;
}

static void insert(struct tree *tree, struct member *process, struct member *parent)
{
    process->parent = parent;
    if (parent)
        parent->may_lend = true;
    process->first_parent_pid = process->stat.parent_pid;
    /* An orphan was started by the job too, so its end must not decide the job's state. */
    const struct member *origin = parent ? parent : tree->root;
    if (origin) {
        process->first_parent_pid = origin->pid;
        process->first_parent_ticks = origin->stat.start_ticks;
    }
    HASH_ADD_INT(tree->processes, pid, process);
    tree->generation++;
}

/* Half of the descriptors are left for perf events. */
static size_t process_limit(void)
{
    struct rlimit files = {1024, 1024};
    getrlimit(RLIMIT_NOFILE, &files);
    rlim_t limit = files.rlim_cur / 2 / PROCESS_FILES;
    return limit < MAX_PROCESSES ? limit : MAX_PROCESSES;
}

static void list_own_children(const struct tree *tree, struct pids *pids)
{
    if (tree->own_children_fd >= 0)
        procfs_children(tree->own_children_fd, pids);
    else
        procfs_search_children(getpid(), pids);
}

static pid_t *find_stranger(const struct tree *tree, pid_t pid)
{
    for (size_t i = 0; i < tree->strangers.count; i++)
        if (tree->strangers.items[i] == pid)
            return &tree->strangers.items[i];
    return NULL;
}

void tree_disown(struct tree *tree, pid_t child)
{
    if (child)
        procfs_append(&tree->strangers, child);
}

int tree_open(struct tree *tree, pid_t root, bool adopts)
{
    *tree = (struct tree){.limit = process_limit(), .root_status = -1, .adopts = adopts};
    budget_init(&tree->threads_budget, THREADS_PER_MILLE, THREADS_BURST_NS, clock_now_ns());
    if (adopts) {
        tree->own_children_fd = open("/proc/thread-self/children", O_RDONLY | O_CLOEXEC);
        tree->own_io_fd = open("/proc/self/io", O_RDONLY | O_CLOEXEC);
        list_own_children(tree, &tree->strangers);
        pid_t *listed_root = find_stranger(tree, root);
        if (listed_root)
            *listed_root = 0;
    }
    struct member *process;
    int error = member_open(root, &process);
    if (error)
        return error;
    insert(tree, process, NULL);
    tree->root = process;
    return 0;
}

/* Takes in those of tree->children that are new. `parent` is NULL for this program's own. */
static void admit_children(struct tree *tree, struct member *parent)
{
    for (size_t i = 0; i < tree->children.count; i++) {
        pid_t pid = tree->children.items[i];
        struct member *child = tree_find(tree, pid);
        if (child) {
            /* An orphan moves; or the pid is in use again, and the next round admits it. */
            if (child->parent != parent || child->gone)
                child->full_read_ns = 0;
            continue;
        }
        if (pid == getpid() || (!parent && find_stranger(tree, pid)))
            continue;
        if (HASH_COUNT(tree->processes) >= tree->limit) {
            tree->overflowed = true;
            return;
        }
        if (member_open(pid, &child) < 0) {
            tree->hides |= procfs_hides(pid);
            continue;
        }
        if (child->stat.parent_pid == (parent ? parent->pid : getpid()))
            insert(tree, child, parent);
        else
            member_close(child);
    }
}

static void list_children(struct tree *tree, struct member *process, int64_t now_ns)
{
    tree->children.count = 0;
    member_children(process, &tree->children);
    process->listed_ns = now_ns;
    tree->discarded |= process->account.discards && tree->children.count;
    admit_children(tree, process);
}

static void visit(struct tree *tree, struct member *process, int64_t now_ns)
{
    bool due = now_ns - process->full_read_ns >= TREE_REREAD_NS || !process->full_read_ns ||
               (process->parent && process->parent->end_ns);
    if (process->gone || (!due && clock_read_ns(process->clock) == process->read_cpu_ns &&
                          process->stat.state != 'R'))
        return;
    bool ran_before = !process->end_ns;
    int64_t faults = member_faults(process);
    member_read(process, now_ns);
    process->full_read_ns = now_ns;
    tree->generation += ran_before && process->end_ns;
    if (!process->gone && process != tree->root)
        process->parent = tree_find(tree, process->stat.parent_pid);
    if (!process->gone)
        list_children(tree, process, now_ns);
    /* One that sleeps can gain a child: an orphan, if it is a subreaper, or by CLONE_PARENT. Then a
     * descendant has ended or forked, and a fork makes for page faults. */
    if (!process->end_ns && member_faults(process) == faults)
        return;
    for (struct member *above = process->parent; above; above = above->parent)
        if (!above->gone && above->listed_ns != now_ns)
            list_children(tree, above, now_ns);
}

static void drop(struct tree *tree, struct member *process)
{
    struct member *parent = process->reaped ? NULL : process->parent;
    totals_close(&tree->totals, &process->account, parent ? &parent->account : NULL);
    bool was_zombie = process->stat.state == 'Z' && process->stat.threads == 1;
    tree->misses_end |= !tree->adopts && !parent && !was_zombie;
    tree->on_end(tree->context, process);
    if (process == tree->root)
        tree->root = NULL;
    HASH_DEL(tree->processes, process);
    for (struct member *other = tree->processes; other; other = other->hh.next)
        if (other->parent == process)
            other->parent = NULL;
    member_close(process);
}

/* Newest first, so that children go before their parents. Returns whether a pid is in use again. */
static bool drop_gone(struct tree *tree)
{
    bool reused = false;
    struct member *process = tree->processes;
    while (process && process->hh.next)
        process = process->hh.next;
    for (struct member *previous; process; process = previous) {
        previous = process->hh.prev;
        reused |= process->gone && member_has_successor(process);
        if (process->gone)
            drop(tree, process);
    }
    return reused;
}

static void note_root(struct tree *tree)
{
    if (tree->root && tree->root->end_ns) {
        tree->root_end_ns = tree->root->end_ns;
        tree->root_status = tree->root->wait_status;
    }
}

static void report_totals(struct tree *tree)
{
    struct totals open = {0};
    for (const struct member *process = tree->processes; process; process = process->hh.next)
        account_add_to(&process->account, &open);
    totals_report(&tree->totals, &open);
}

static void visit_all(struct tree *tree, int64_t now_ns)
{
    if (tree->adopts) {
        tree->children.count = 0;
        list_own_children(tree, &tree->children);
        admit_children(tree, NULL);
    }
    /* New processes join the end of the list, so this reaches them too. */
    for (struct member *process = tree->processes; process; process = process->hh.next) {
        visit(tree, process, now_ns);
        /* A setuid exec, or the exit of the main thread alone, also looks like an end. A true one
         * may be recorded well before it is over. */
        bool is_ending = process->stat.is_exiting && process->stat.threads == 1;
        process->left_ns = process->left_ns && is_ending ? now_ns : 0;
    }
    if (!tree->adopts)
        note_root(tree);
}

void tree_scan(struct tree *tree, int64_t now_ns)
{
    visit_all(tree, now_ns);
    /* A pid's new holder was taken for the old one, and its parent may never run again. */
    while (drop_gone(tree)) {
        for (struct member *process = tree->processes; process; process = process->hh.next)
            process->full_read_ns = 0;
        visit_all(tree, now_ns);
    }
    report_totals(tree);
}

bool tree_read_threads(struct tree *tree, int64_t now_ns)
{
    int64_t threads = 0;
    for (const struct member *process = tree->processes; process; process = process->hh.next)
        threads += member_threads_are_stale(process) ? process->stat.threads : 0;
    if (!budget_take(&tree->threads_budget, threads * THREAD_CHARGE_NS, now_ns) &&
        !tree->root_end_ns)
        return false;
    for (struct member *process = tree->processes; process; process = process->hh.next)
        if (member_threads_are_stale(process))
            tree->misses_threads |= !tasks_read(process, &tree->threads_cpu_ns);
    report_totals(tree);
    return true;
}

void tree_threads(const struct tree *tree, struct pids *tids)
{
    tids->count = 0;
    for (const struct member *process = tree->processes; process; process = process->hh.next)
        if (!process->end_ns)
            procfs_threads(process->files[FILE_FOLDER], tids);
}

/* A zombie's `io` is closed to all but root. Waiting adds it to this program's, which is not. */
static int wait_for(struct tree *tree, pid_t pid, struct totals *final, int64_t *peak_rss_kb)
{
    char text[512];
    struct totals before = {0};
    ssize_t length = procfs_reread(tree->own_io_fd, text, sizeof text);
    uint64_t io = sources_read_text(FROM_IO, text, before.values);
    before.values[USAGE_RCHAR_BYTES] += length; /* that reading counts too */
    int status = -1;
    struct rusage usage = {0};
    wait4(pid, &status, __WALL, &usage);
    procfs_reread(tree->own_io_fd, text, sizeof text);
    for (uint64_t found = sources_read_text(FROM_IO, text, final->values); found;) {
        unsigned field = take_bit(&found);
        final->values[field] = io ? max_i64(final->values[field] - before.values[field], 0) : 0;
    }
    sources_read_rusage(&usage, final->values);
    *peak_rss_kb = footprint_leave_out(usage.ru_maxrss, tree->library_peak_kb);
    return status;
}

/* The mark that waiting gives is the highest of the process, its earlier programs and the children
 * that it waited for. The root's earlier program is this one. `process` may be NULL. */
static void take_last_mark(struct tree *tree, struct member *process, int64_t mark_kb)
{
    bool is_root = process && process == tree->root;
    if (is_root && mark_kb <= *tree->root_image_kb + EXEC_MOST_KB) {
        tree->hidden_peak_kb = mark_kb;
        mark_kb = process->memory.mark_kb;
    }
    tree->peaks.certain_kb = max_i64(tree->peaks.certain_kb, mark_kb);
    if (is_root && !process->stat.has_waited) {
        member_note_mark(process, mark_kb);
        peaks_add_process(&tree->peaks, process);
    }
}

static void reap(struct tree *tree, pid_t pid, int64_t now_ns)
{
    struct member *process = tree_find(tree, pid);
    if (process && !process->gone)
        member_read(process, now_ns);
    if (process && process->gone)
        process = NULL; /* an earlier holder of the pid */
    if (process && member_threads_are_stale(process))
        tree->misses_threads |= !tasks_read(process, &tree->threads_cpu_ns);
    struct account unseen = {0};
    int64_t peak_rss_kb;
    int status = wait_for(tree, pid, &unseen.own, &peak_rss_kb);
    pid_t *stranger = find_stranger(tree, pid);
    if (stranger) {
        *stranger = 0;
        return;
    }
    take_last_mark(tree, process, peak_rss_kb);
    if (!process) {
        totals_close(&tree->totals, &unseen, NULL);
        return;
    }
    /* Without children, all of it is the process's own. */
    for (uint64_t left = sources_metrics(FROM_RUSAGE); left && !process->stat.has_waited;) {
        unsigned field = take_bit(&left);
        process->account.own.values[field] = unseen.own.values[field];
    }
    /* It stays until the next scan, which may find children that it waited for. */
    account_settle(&process->account, &unseen.own);
    process->gone = process->reaped = true;
    process->wait_status = status;
    process->end_ns = now_ns;
    tree->generation++;
    note_root(tree);
}

void tree_reap(struct tree *tree, int64_t now_ns)
{
    for (;;) {
        siginfo_t ended = {0};
        if (waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT | __WALL) < 0 || !ended.si_pid)
            return;
        tree->before_reap(tree->context);
        reap(tree, ended.si_pid, now_ns);
    }
}

/* False if it is gone. */
static bool glance_at(struct member *process, int64_t now_ns)
{
    int64_t cpu_ns = clock_read_ns(process->clock);
    if (cpu_ns < max_i64(process->read_cpu_ns, process->glance_cpu_ns)) {
        if (!process->left_ns)
            process->left_ns = now_ns;
        return false;
    }
    int64_t since_ns = max_i64(process->glance_ns, process->start_ns);
    if ((cpu_ns - process->glance_cpu_ns) * QUIET_SHARE > now_ns - since_ns)
        process->busy_until_ns = now_ns + NS_PER_S;
    process->glance_cpu_ns = cpu_ns;
    process->unseen_ns = 0;
    process->glance_ns = now_ns;
    return true;
}

struct tree_glance tree_glance(struct tree *tree, int64_t now_ns)
{
    struct tree_glance glance = {.cpu_ns = totals_cpu_ns(&tree->totals.reported)};
    int64_t turns =
        min_i64(HASH_COUNT(tree->processes) / (GLANCE_QUIET_PROCESSES + 1) + 1, GLANCE_MAX_TURNS);
    int64_t turn = tree->glances++;
    for (struct member *process = tree->processes; process; process = process->hh.next) {
        bool due = turn++ % turns == 0 || now_ns < process->busy_until_ns || !process->glance_ns;
        if (process->gone || (due && !glance_at(process, now_ns))) {
            glance.stale = true;
            continue;
        }
        int64_t gain_ns = max_i64(process->glance_cpu_ns - max_i64(process->read_cpu_ns, 0), 0);
        glance.ran |= gain_ns > 0;
        glance.cpu_ns += gain_ns;
        glance.threads += process->end_ns ? 0 : process->stat.threads;
    }
    return glance;
}

void tree_glance_at_busy(struct tree *tree, int64_t now_ns)
{
    for (struct member *process = tree->processes; process; process = process->hh.next)
        if (!process->gone && (now_ns < process->busy_until_ns || !process->glance_ns ||
                               process->on_cpu_ns || process->unseen_ns >= TREE_UNSEEN_MOST_NS))
            glance_at(process, now_ns);
}
