#include "tests/fuzz/machine.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "common/clock.h"
#include "daemon/ingest/frames/decoder.h"
#include "daemon/model/jobs/joining/lifecycle.h"
#include "tests/fuzz/fuzz.h"

enum { MOST_FILES = 32 };

static struct {
    bool is_on;
    size_t count;
    struct {
        const char *name;
        const void *data;
        size_t size;
    } files[MOST_FILES];
} machine;

void machine_start(void)
{
    machine.is_on = true;
    machine.count = 0;
}

void machine_stop(void)
{
    machine.is_on = false;
}

void machine_add_file(const char *name, const void *data, size_t size)
{
    if (machine.count == MOST_FILES)
        return;
    machine.files[machine.count].name = name;
    machine.files[machine.count].data = data;
    machine.files[machine.count++].size = size;
}

static int fail_with(int error)
{
    errno = error;
    return -1;
}

static int open_file(const char *path)
{
    for (size_t i = 0; i < machine.count; i++) {
        size_t length = strlen(machine.files[i].name), size = machine.files[i].size;
        if (length > strlen(path) ||
            strcmp(path + strlen(path) - length, machine.files[i].name) != 0)
            continue;
        int fd = memfd_create("file", MFD_CLOEXEC);
        REQUIRE(fd >= 0 && pwrite(fd, machine.files[i].data, size, 0) == (ssize_t)size);
        return fd;
    }
    return fail_with(ENOENT);
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
int __real_openat(int folder, const char *path, int flags, mode_t mode);
FILE *__real_fopen(const char *path, const char *mode);
int __real_stat(const char *path, struct stat *status);
DIR *__real_opendir(const char *path);

int __wrap_openat(int folder, const char *path, int flags, mode_t mode)
{
    if (!machine.is_on)
        return __real_openat(folder, path, flags, mode);
    return flags & O_CREAT ? fail_with(EROFS) : open_file(path);
}

int __wrap_open(const char *path, int flags, mode_t mode)
{
    return __wrap_openat(AT_FDCWD, path, flags, mode);
}

/* Only libFuzzer writes, to keep an input that has failed. */
FILE *__wrap_fopen(const char *path, const char *mode)
{
    if (!machine.is_on || mode[0] == 'w')
        return __real_fopen(path, mode);
    int fd = open_file(path);
    return fd < 0 ? NULL : fdopen(fd, mode);
}

int __wrap_stat(const char *path, struct stat *status)
{
    return machine.is_on ? fail_with(ENOENT) : __real_stat(path, status);
}

DIR *__wrap_opendir(const char *path)
{
    return machine.is_on ? NULL : __real_opendir(path);
}

int __wrap_access(const char *path, int mode)
{
    (void)mode;
    int fd = __wrap_open(path, O_RDONLY, 0);
    return fd < 0 ? -1 : close(fd);
}

ssize_t __wrap_process_vm_readv(pid_t pid, const struct iovec *here, unsigned long here_count,
                                const struct iovec *there, unsigned long there_count,
                                unsigned long flags)
{
    (void)pid, (void)here, (void)here_count, (void)there, (void)there_count, (void)flags;
    return fail_with(ESRCH);
}

int __wrap_kill(pid_t pid, int signal)
{
    (void)pid;
    REQUIRE(signal == 0);
    return fail_with(ESRCH);
}

int __wrap_folder_make_for(const char *path, bool is_private)
{
    (void)path, (void)is_private;
    return 0;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

struct uplink *machine_uplink(void)
{
    static struct uplink uplink;
    if (!uplink.backlog.bytes)
        uplink_init(&uplink, "");
    uplink.backlog.size = uplink.notice_count = 0;
    return &uplink;
}

void machine_deliver(struct uplink *uplink)
{
    if (uplink->backlog.size == 0)
        return;
    struct {
        struct frame_hello fixed;
        char texts[sizeof "job\0\0sh" - 1];
    } hello = {{.header = {sizeof hello.fixed + sizeof hello.texts, FRAME_HELLO, 0},
                .magic = FRAME_MAGIC,
                .version = FRAME_VERSION,
                .start_ns = clock_now_ns(),
                .rank = -1,
                .flags = HELLO_OBSERVER},
               {'j', 'o', 'b', 0, 0, 's', 'h'}};
    struct model *model = fuzz_model();
    int64_t now_ms = model_timeline_ms(model, hello.fixed.start_ns);
    struct decoder decoder = {.model = model, .uid = 1000, .peer_pid = 42, .user = "user"};
    struct reader pieces[] = {reader_of(&hello, hello.fixed.header.size),
                              reader_of(uplink->backlog.bytes, uplink->backlog.size)};
    for (size_t i = 0; i < 2; i++)
        while (reader_more(&pieces[i]))
            if (decode_frames(&decoder, &pieces[i], now_ms) < 0)
                fuzz_fail(decoder.error, __FILE__, __LINE__);
    model_destroy(model);
}
