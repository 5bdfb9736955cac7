/* Tells `run` of each process's command and status, since most are gone before it could look. A
 * process tells its own, and so does its parent, for one that does not load this library. */
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client-lib/preload/parts.h"
#include "common/numbers.h"

enum { STAT_BYTES = 700, NAME_BYTES = 15 /* that the kernel keeps */ };

/* They are called in handlers and after vfork, where they could not be looked up. */
static struct {
    __typeof__(wait) *wait;
    __typeof__(waitpid) *waitpid;
    __typeof__(wait3) *wait3;
    __typeof__(wait4) *wait4;
    __typeof__(waitid) *waitid;
    __typeof__(execve) *execve;
    __typeof__(execvpe) *execvpe;
    __typeof__(_exit) *exit;
} next;

__attribute__((constructor)) static void find_next(void)
{
    next.wait = NEXT(wait);
    next.waitpid = NEXT(waitpid);
    next.wait3 = NEXT(wait3);
    next.waitid = NEXT(waitid);
    next.execve = NEXT(execve);
    next.execvpe = NEXT(execvpe);
    next.exit = NEXT(_exit);
    next.wait4 = NEXT(wait4);
}

/* Other libraries' constructors run before this one's. */
#define REAL(name) (next.wait4 ? next.name : (find_next(), next.name))

static size_t read_file(pid_t pid, const char *name, char *text, size_t size)
{
    char path[48] = "/proc/", *end = path + strlen(path);
    for (pid_t power = 1000000000; power > 0; power /= 10)
        if (pid >= power)
            *end++ = (char)('0' + pid / power % 10);
    stpcpy(end, name);
    long fd = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    long got = fd < 0 ? 0 : syscall(SYS_read, fd, text, size);
    if (fd >= 0)
        syscall(SYS_close, fd);
    return got > 0 ? (size_t)got : 0;
}

static uint64_t pipe_of(int fd)
{
    struct stat file;
    return syscall(SYS_fstat, fd, &file) == 0 && S_ISFIFO(file.st_mode) ? file.st_ino : 0;
}

/* As much of it as fits, and a NUL if that does too. */
static size_t append(char text[LETTER_BYTES], size_t size, const char *word, size_t most)
{
    for (; size < LETTER_BYTES && most > 0 && *word; most--)
        text[size++] = *word++;
    if (size < LETTER_BYTES)
        text[size++] = '\0';
    return size;
}

/* Without a `path`, the name and the words are those that the process has now. */
static void post_start(pid_t child, int how, const char *path, char *const *words)
{
    int saved_errno = errno;
    pid_t own = post.mailbox ? post_own_pid() : 0, pid = child ? child : own;
    char text[LETTER_BYTES];
    size_t size = own ? read_file(pid, "/stat", text, STAT_BYTES) : 0;
    if (size > 0) {
        text[size++] = '\0';
        size = append(text, size, path ? basename(path) : "", NAME_BYTES);
        if (!path)
            size += read_file(pid, "/cmdline", text + size, sizeof text - size);
        for (; path && words && *words && size < sizeof text; words++)
            size = append(text, size, *words, sizeof text);
        union news news = {
            .start = {child ? 0 : pipe_of(STDIN_FILENO), child ? 0 : pipe_of(STDOUT_FILENO), how}};
        post_news(LETTER_START, news, text, size);
    }
    errno = saved_errno;
}

static int64_t timeval_ns(struct timeval time)
{
    return time.tv_sec * NS_PER_S + time.tv_usec * INT64_C(1000);
}

static void post_own_end(int code, void *unused)
{
    (void)unused;
    struct rusage usage = {0};
    pid_t pid = post.mailbox ? post_own_pid() : 0;
    if (pid && syscall(SYS_getrusage, RUSAGE_SELF, &usage) == 0)
        post_news(LETTER_END,
                  (union news){.end = {timeval_ns(usage.ru_utime), timeval_ns(usage.ru_stime), pid,
                                       W_EXITCODE(code & 0xff, 0), false}},
                  NULL, 0);
}

static void post_waited(pid_t pid, int status)
{
    if (post.pid && (WIFEXITED(status) || WIFSIGNALED(status)))
        post_news(LETTER_END, (union news){.end = {0, 0, pid, status, true}}, NULL, 0);
}

void children_hear(enum moment moment)
{
    if (moment == PROCESS_STARTS)
        on_exit(post_own_end, NULL);
    if (moment == PROCESS_STARTS || moment == CHILD_STARTS)
        post_start(0, moment == PROCESS_STARTS ? START_LOADED : START_FORKED, NULL, NULL);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved */
EXPORTED void _exit(int code)
{
    post_own_end(code, NULL);
    REAL(exit)(code);
    __builtin_unreachable();
}

EXPORTED int execve(const char *path, char *const words[], char *const environment[])
{
    post_start(0, START_EXECS, path, words);
    return REAL(execve)(path, words, environment);
}

EXPORTED int execv(const char *path, char *const words[])
{
    return execve(path, words, environ);
}

EXPORTED int execvp(const char *name, char *const words[])
{
    post_start(0, START_EXECS, name, words);
    return REAL(execvpe)(name, words, environ);
}

#define SPAWNS(name)                                                                               \
    EXPORTED int name(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,     \
                      const posix_spawnattr_t *attributes, char *const words[],                    \
                      char *const environment[])                                                   \
    {                                                                                              \
        pid_t own_pid;                                                                             \
        pid = pid ? pid : &own_pid;                                                                \
        int error = NEXT(name)(pid, path, actions, attributes, words, environment);                \
        if (!error)                                                                                \
            post_start(*pid, START_SPAWNED, path, words);                                          \
        return error;                                                                              \
    }

SPAWNS(posix_spawn)
SPAWNS(posix_spawnp)

/* Each has its own, since only some are points of cancellation. */
#define WAITS(name, parameters, arguments)                                                         \
    EXPORTED pid_t name parameters                                                                 \
    {                                                                                              \
        int own_status;                                                                            \
        status = status ? status : &own_status;                                                    \
        pid_t pid = REAL(name) arguments; /* NOLINT(bugprone-macro-parentheses) */                 \
        if (pid > 0)                                                                               \
            post_waited(pid, *status);                                                             \
        return pid;                                                                                \
    }

/* clang-format off */
WAITS(wait, (int *status), (status))
WAITS(waitpid, (pid_t wanted, int *status, int options), (wanted, status, options))
WAITS(wait3, (int *status, int options, struct rusage *usage), (status, options, usage))
WAITS(wait4, (pid_t wanted, int *status, int options, struct rusage *usage), (wanted, status, options, usage))
/* clang-format on */

EXPORTED int waitid(idtype_t type, id_t id, siginfo_t *info, int options)
{
    int result = REAL(waitid)(type, id, info, options);
    if (result != 0 || !info || !info->si_pid || (options & WNOWAIT))
        return result;
    if (info->si_code == CLD_EXITED)
        post_waited(info->si_pid, W_EXITCODE(info->si_status & 0xff, 0));
    if (info->si_code == CLD_KILLED || info->si_code == CLD_DUMPED)
        post_waited(info->si_pid, W_EXITCODE(0, info->si_status));
    return result;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
