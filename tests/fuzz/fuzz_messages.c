/* The first byte picks a listener: `run`'s for scripts, the daemon's for CCS, or a client that
 * hears from the daemon. The rest is what it is sent, over a socket of this process's own. */
#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "cli/observe/script/listener.h"
#include "daemon/ccs/ccs.h"
#include "proto/sender/sender.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/machine.h"

enum { PIECE_BYTES = 37 };

static size_t capture(void *context, enum capture_reason reason)
{
    (void)context, (void)reason;
    return 0;
}

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's name */
void __wrap_tree_scan(struct tree *tree, int64_t now_ns)
{
    (void)tree, (void)now_ns;
}

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
struct sample __wrap_tree_usage_sample(struct tree_usage *usage, int64_t now_ns)
{
    (void)usage;
    return (struct sample){.time_ns = now_ns, .present = BIT(USAGE_RSS_KB)};
}

static void tell_run(const uint8_t *data, size_t size)
{
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends) == 0);
    struct tree_usage usage = {.tree = &(struct tree){0}, .uplink = machine_uplink()};
    struct listener listener = {&usage, -1, -1, {ends[0]}, .caller_count = 1, .capture = capture};
    send(ends[1], data, size, MSG_NOSIGNAL);
    listener_serve(&listener);
    listener_close(&listener, &(struct sample){0}, true);
    close(ends[1]);
    machine_deliver(usage.uplink);
}

/* libuv takes a Unix socket for a TCP one. The kernel names it. */
static void ask_ccs(const uint8_t *data, size_t size)
{
    static struct ccs ccs;
    static struct sockaddr_un address = {.sun_family = AF_UNIX};
    static socklen_t length = sizeof address;
    uv_loop_t *loop = uv_default_loop();
    if (!ccs.model) {
        int fd = socket(AF_UNIX, SOCK_STREAM, 0);
        REQUIRE(bind(fd, (struct sockaddr *)&address, sizeof address.sun_family) == 0 &&
                getsockname(fd, (struct sockaddr *)&address, &length) == 0);
        ccs_start(&ccs, loop, fuzz_model(), fd);
    }
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    REQUIRE(connect(fd, (struct sockaddr *)&address, length) == 0);
    uv_run(loop, UV_RUN_NOWAIT);
    for (size_t at = 0, piece = PIECE_BYTES; at < size; at += piece, piece *= 2) {
        send(fd, data + at, size - at < piece ? size - at : piece, MSG_NOSIGNAL);
        uv_run(loop, UV_RUN_NOWAIT);
    }
    shutdown(fd, SHUT_WR);
    while (ccs.caller_count > 0)
        uv_run(loop, UV_RUN_ONCE);
    uv_run(loop, UV_RUN_NOWAIT);
    uint32_t reply[16];
    ssize_t got = recv(fd, reply, sizeof reply, 0);
    REQUIRE(got <= 0 || (size_t)got == sizeof *reply + ntohl(reply[0]));
    close(fd);
}

static void tell_client(const uint8_t *data, size_t size)
{
    int ends[2], error = -EAGAIN;
    struct sender_replies replies = {0};
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    for (size_t at = 0, piece = PIECE_BYTES; at < size && error == -EAGAIN;
         at += piece, piece *= 2) {
        send(ends[1], data + at, size - at < piece ? size - at : piece, MSG_NOSIGNAL);
        while ((error = sender_read(ends[0], &replies)) == 0)
            continue;
    }
    REQUIRE(error < 0 && !(replies.refused && error == -EAGAIN));
    REQUIRE(strnlen(replies.cause, sizeof replies.cause) < sizeof replies.cause);
    close(ends[0]);
    close(ends[1]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static void (*const listeners[])(const uint8_t *, size_t) = {tell_run, ask_ccs, tell_client};
    if (size > 0)
        listeners[data[0] % (sizeof listeners / sizeof *listeners)](data + 1, size - 1);
    return 0;
}
