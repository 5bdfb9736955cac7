#include "client-lib/src/host/proc.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdalign.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "client-lib/src/host/descriptor.h"
#include "client-lib/src/host/lock.h"

/* Memory is read through thread-self, because /proc/self has none once the main thread has ended.
 */
static struct descriptor statm;
static struct lock statm_lock;
static _Atomic int64_t bytes_read; /* by the library: no part of the program's own I/O */

/* These read the start of a file as a string, and return its length or a negative errno. */
static int read_text(int fd, char *text, size_t size)
{
    /* The bare call skips libc's cancellation bookkeeping. The zeros cover each ABI's offset. */
    long length = syscall(SYS_pread64, (long)fd, text, size - 1, 0L, 0L, 0L);
    if (length < 0)
        return -errno;
    text[length] = '\0';
    atomic_fetch_add_explicit(&bytes_read, length, memory_order_relaxed);
    return (int)length;
}

static int read_file(const char *path, char *text, size_t size)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    int length = read_text(fd, text, size);
    close(fd);
    return length;
}

bool proc_ticks_trusted(void)
{
#ifdef __x86_64__
    static const char path[] = "/sys/devices/system/clocksource/clocksource0/current_clocksource";
    char source[32];
    return read_file(path, source, sizeof source) > 0 && strcmp(source, "tsc\n") == 0;
#else
    return false;
#endif
}

/* Checking the descriptor would cost another system call, so the text has to prove itself. */
static int read_held_statm(int64_t *vmem_kb, int64_t *rss_kb)
{
    char text[160];
    int fd = LOAD(statm.fd);
    if (!fd || read_text(fd, text, sizeof text) <= 0)
        return -EBADF;
    return parse_statm(text, vmem_kb, rss_kb) ? 0 : -ENODATA;
}

int proc_read_statm(int64_t *vmem_kb, int64_t *rss_kb)
{
    if (read_held_statm(vmem_kb, rss_kb) == 0)
        return 0;
    /* The thread that opened it has ended, or the host has closed it. */
    lock_take(&statm_lock);
    int error = read_held_statm(vmem_kb, rss_kb);
    if (error) {
        descriptor_close(&statm);
        error = descriptor_adopt(&statm, open("/proc/thread-self/statm", O_RDONLY | O_CLOEXEC));
        if (!error)
            error = read_held_statm(vmem_kb, rss_kb);
    }
    lock_release(&statm_lock);
    return error;
}

int proc_read_rollup(int64_t *pss_kb, int64_t *swap_kb, int64_t *pss_shmem_kb)
{
    char text[1536];
    int length = read_file("/proc/thread-self/smaps_rollup", text, sizeof text);
    if (length < 0)
        return length;
    parse_keyed(text, "Pss_Shmem:", pss_shmem_kb);
    return parse_rollup(text, pss_kb, swap_kb) ? 0 : -ENODATA;
}

uint64_t proc_read_io(int64_t values[USAGE_FIELDS])
{
    char text[512];
    int64_t own_bytes = LOAD(bytes_read);
    if (read_file("/proc/self/io", text, sizeof text) < 0)
        return 0;
    uint64_t found = sources_read_text(FROM_IO, text, values);
    values[USAGE_RCHAR_BYTES] = max_i64(values[USAGE_RCHAR_BYTES] - own_bytes, 0);
    return found;
}

uint64_t proc_read_status(int64_t values[USAGE_FIELDS])
{
    char text[2048]; /* the levels stand before the long masks */
    if (!sources_metrics(FROM_STATUS) ||
        read_file("/proc/thread-self/status", text, sizeof text) < 0)
        return 0;
    return sources_read_text(FROM_STATUS, text, values);
}

int proc_read_stat(int pid, struct stat_line *stat)
{
    char path[32] = "/proc/self/stat";
    if (pid)
        (void)snprintf(path, sizeof path, "/proc/%d/stat", pid);
    char text[PARSE_STAT_BYTES];
    int length = read_file(path, text, sizeof text);
    if (length < 0)
        return length;
    return parse_stat(text, stat) ? 0 : -ENODATA;
}

int proc_read_thread_name(unsigned tid, char name[16])
{
    char path[48];
    char text[17];
    (void)snprintf(path, sizeof path, "/proc/self/task/%u/comm", tid);
    int length = read_file(path, text, sizeof text);
    if (length <= 0)
        return length ? length : -ENODATA;
    memset(name, 0, 16);
    memcpy(name, text, (size_t)length - 1); /* without the newline */
    return 0;
}

/* Each plugin that links the static library has a helper of its own. */
static int64_t count_helpers(void)
{
    int folder = open("/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return 1;
    alignas(struct dirent64) char entries[4096];
    long size =
        syscall(SYS_getdents64, (long)folder, entries, sizeof entries - sizeof(struct dirent64));
    close(folder);
    int64_t count = 0;
    for (long offset = 0; offset < size;) {
        const struct dirent64 *entry = (const struct dirent64 *)(entries + offset);
        const char *digits = entry->d_name;
        int64_t tid;
        char name[16];
        count += parse_number(&digits, &tid) && proc_read_thread_name((unsigned)tid, name) == 0 &&
                 strcmp(name, LIBRARY_HELPER_NAME) == 0;
        offset += entry->d_reclen;
    }
    return count;
}

/* glibc gives each thread a list of robust mutexes, and the kernel forgets it when the thread ends.
 * 0 is the caller. */
static bool has_robust_list(pid_t thread)
{
    void *list = NULL;
    size_t size;
    return syscall(SYS_get_robust_list, (long)thread, &list, &size) == 0 && list;
}

/* The folder has a link for each thread, and two more. */
int64_t proc_count_threads(void)
{
    struct stat tasks;
    return stat("/proc/self/task", &tasks) == 0 ? (int64_t)tasks.st_nlink - 2 : 0;
}

/* For when there is no descriptor to spare. With no /proc at all, assume so: a helper that outstays
 * the program would keep it from ever ending. The caller's own list shows that the main thread once
 * had one. */
static bool may_be_last_after_main(void)
{
    return proc_count_threads() <= 2 && has_robust_list(0);
}

bool proc_only_helpers_remain(void)
{
    if (has_robust_list(getpid()))
        return false;
    struct stat_line stat;
    if (proc_read_stat(0, &stat) < 0)
        return may_be_last_after_main();
    /* An ended main thread stays in the count, as a zombie. */
    return stat.state == 'Z' && (stat.threads <= 2 || stat.threads <= 1 + count_helpers());
}

void proc_after_fork(void)
{
    pthread_mutex_init(&statm_lock.mutex, NULL);
    descriptor_close(&statm);
    STORE(bytes_read, 0);
}
