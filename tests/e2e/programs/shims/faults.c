/* Preloaded into the daemon to fail its disk and step its wall clock, and nobody else's.
 *
 * FAULTS_FILE names a file that holds a `struct faults`, which a test changes as it goes. */
#include <ctype.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sqlite3.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* An errno for each call, or 0 to let it through; or minus a signal to raise. */
struct faults {
    int64_t write_error, sync_error, read_error, bind_error;
    int64_t wall_step_s;
    int64_t spared_writes; /* that succeed before write_error applies */
};

static const volatile struct faults *faults = &(const struct faults){0};

__attribute__((constructor)) static void map_faults(void)
{
    const char *path = getenv("FAULTS_FILE");
    int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    faults = mmap(NULL, sizeof *faults, PROT_READ, MAP_SHARED, fd, 0);
    if (faults == MAP_FAILED)
        abort();
    close(fd);
}

static int fail(int64_t error)
{
    if (error < 0)
        raise((int)-error);
    errno = (int)error;
    return -1;
}

static int64_t next_write_error(void)
{
    static _Atomic int64_t writes;
    return ++writes > faults->spared_writes ? faults->write_error : 0;
}

static ssize_t write_for_sqlite(int fd, const void *data, size_t size)
{
    int64_t error = next_write_error();
    return error ? fail(error) : write(fd, data, size);
}

static ssize_t read_for_sqlite(int fd, void *data, size_t size)
{
    int64_t error = faults->read_error;
    return error ? fail(error) : read(fd, data, size);
}

/* Some builds of SQLite seek first, and then make the same calls as all other code. */
__attribute__((constructor)) static void enter_sqlite(void)
{
    sqlite3_vfs *(*find)(const char *) = dlsym(RTLD_DEFAULT, "sqlite3_vfs_find");
    sqlite3_vfs *system = find ? find(NULL) : NULL;
    if (system && !system->xGetSystemCall(system, "pwrite64")) {
        system->xSetSystemCall(system, "write", (sqlite3_syscall_ptr)write_for_sqlite);
        system->xSetSystemCall(system, "read", (sqlite3_syscall_ptr)read_for_sqlite);
    }
}

/* The C library names these parameters with reserved identifiers. */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

/* FAULTS_TURNS names what `run` finds in place of its file in /dev/shm. FAULTS_HIDE_PROC hides
 * other processes, as hidepid=2 does. */
int open(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    mode_t mode = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    if (getenv("FAULTS_HIDE_PROC") && strncmp(path, "/proc/", 6) == 0 && isdigit(path[6]))
        return fail(ENOENT);
    const char *other = strstr(path, "/millimon-turns-") ? getenv("FAULTS_TURNS") : NULL;
    return openat(AT_FDCWD, other ? other : path, flags, mode);
}

/* With FAULTS_NO_PIDFS a pidfd is an anonymous file, as before Linux 6.9. */
int fstatfs(int fd, struct statfs *system)
{
    enum { PIDFS = 0x50494446, ANONYMOUS = 0x09041934 };
    int status = (int)syscall(SYS_fstatfs, fd, system);
    if (status == 0 && system->f_type == PIDFS && getenv("FAULTS_NO_PIDFS"))
        system->f_type = ANONYMOUS;
    return status;
}

/* In the daemon, only SQLite reads and writes by position. */
ssize_t pwrite64(int fd, const void *data, size_t size, off64_t offset)
{
    int64_t error = next_write_error();
    return error ? fail(error) : syscall(SYS_pwrite64, fd, data, size, offset);
}

ssize_t pread64(int fd, void *data, size_t size, off64_t offset)
{
    int64_t error = faults->read_error;
    return error ? fail(error) : syscall(SYS_pread64, fd, data, size, offset);
}

int fsync(int fd)
{
    int64_t error = faults->sync_error;
    return error ? fail(error) : (int)syscall(SYS_fsync, fd);
}

int fdatasync(int fd)
{
    return fsync(fd);
}

int bind(int fd, __CONST_SOCKADDR_ARG address, socklen_t size)
{
    int64_t error = faults->bind_error;
    return error ? fail(error) : (int)syscall(SYS_bind, fd, address.__sockaddr__, size);
}

/* With FAULTS_NO_NETLINK, as under systemd's RestrictAddressFamilies. */
int socket(int family, int type, int protocol)
{
    bool refused = family == AF_NETLINK && getenv("FAULTS_NO_NETLINK");
    return refused ? fail(EAFNOSUPPORT) : (int)syscall(SYS_socket, family, type, protocol);
}

int clock_gettime(clockid_t clock, struct timespec *now)
{
    int status = (int)syscall(SYS_clock_gettime, clock, now);
    if (status == 0 && (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE))
        now->tv_sec += faults->wall_step_s;
    return status;
}

/* Without its header, where the type of the zone depends on glibc's version. */
int gettimeofday(struct timeval *now, void *zone)
{
    int status = (int)syscall(SYS_gettimeofday, now, zone);
    now->tv_sec += faults->wall_step_s;
    return status;
}

time_t time(time_t *out)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_REALTIME, &now);
    if (out)
        *out = now.tv_sec;
    return now.tv_sec;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
