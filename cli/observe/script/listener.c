#include "cli/observe/script/listener.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>

#include "cli/observe/script/message.h"

/* Callers must not keep the bins waiting. */
#define TURN_NS (10 * NS_PER_MS)

static int watch(const struct intercom *intercom, int fd)
{
    return epoll_ctl(intercom->ready, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN});
}

static void hang_up(struct intercom *intercom, size_t index)
{
    close(intercom->callers[index]);
    memmove(intercom->callers + index, intercom->callers + index + 1,
            (--intercom->caller_count - index) * sizeof(int));
}

static void close_sockets(struct intercom *intercom)
{
    while (intercom->caller_count)
        hang_up(intercom, 0);
    if (intercom->listener >= 0)
        close(intercom->listener);
    if (intercom->ready >= 0)
        close(intercom->ready);
    intercom->ready = intercom->listener = -1;
}

int intercom_open(struct intercom *intercom, const uint8_t *family, struct gauge *gauge,
                  struct uplink *uplink)
{
    *intercom = (struct intercom){.gauge = gauge, .uplink = uplink, .ready = -1, .listener = -1};
    if (!family)
        return 0;
    intercom->start_ns = gauge->tree->root->start_ns;
    struct sockaddr_un address;
    socklen_t length = cue_address(family, &address);
    int fd = intercom->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    intercom->ready = epoll_create1(EPOLL_CLOEXEC);
    if (fd >= 0 && intercom->ready >= 0 && bind(fd, (struct sockaddr *)&address, length) == 0 &&
        listen(fd, SOMAXCONN) == 0 && watch(intercom, fd) == 0)
        return 0;
    int error = -errno;
    close_sockets(intercom);
    return error;
}

static struct sample snapshot(struct intercom *intercom)
{
    int64_t now_ns = sample_now_ns();
    tree_scan(intercom->gauge->tree, now_ns);
    return gauge_sample(intercom->gauge, now_ns);
}

static int64_t cpu_ns(const struct sample *sample)
{
    return sample->values[USAGE_USER_NS] + sample->values[USAGE_SYSTEM_NS];
}

static void send_event(struct intercom *intercom, uint64_t number, const struct sample *sample)
{
    int64_t values[EVENT_FIRST_STAT] = {sample->time_ns, sample->time_ns - intercom->start_ns,
                                        cpu_ns(sample)};
    size_t count = EVENT_VMEM_KB;
    struct frame_event frame = {.number = number, .present = (UINT64_C(1) << count) - 1};
    for (int field = 0; field < MEMORY_FIELDS; field++) {
        if (!sample_has(sample, field))
            continue;
        frame.present |= UINT64_C(1) << (EVENT_VMEM_KB + field);
        values[count++] = sample->values[field];
    }
    uplink_queue(intercom->uplink, FRAME_EVENT, &frame, sizeof frame, values,
                 count * sizeof *values);
}

static void send_phase(struct intercom *intercom, const char *name, size_t length,
                       const struct sample *sample)
{
    struct frame_phase frame = {
        .ordinal = ++intercom->phases, .time_ns = sample->time_ns, .cpu_ns = cpu_ns(sample)};
    for (int field = 0; field < MEMORY_FIELDS; field++)
        frame.memory_kb[field] = sample_has(sample, field) ? sample->values[field] : -1;
    uplink_queue(intercom->uplink, FRAME_PHASE, &frame, sizeof frame, name, length);
}

static bool act(struct intercom *intercom, const struct cue *cue, size_t name_length)
{
    if (cue->type == FRAME_MARK) {
        struct frame_mark frame = {.time_ns = sample_now_ns()};
        uplink_queue(intercom->uplink, FRAME_MARK, &frame, sizeof frame, cue->name, name_length);
        return true;
    }
    if (cue->type != FRAME_EVENT && cue->type != FRAME_PHASE)
        return false;
    struct sample sample = snapshot(intercom);
    if (cue->type == FRAME_EVENT)
        send_event(intercom, cue->number, &sample);
    else
        send_phase(intercom, cue->name, name_length, &sample);
    return true;
}

/* False if the caller has yet to speak. One that has given up has told its user that nothing was
 * recorded, and the tree has moved on since. */
static bool hear(struct intercom *intercom, int fd)
{
    struct cue cue = {0};
    char more;
    ssize_t size = recv(fd, &cue, sizeof cue, 0);
    if (size < 0 && errno == EAGAIN)
        return false;
    if (size >= (ssize_t)offsetof(struct cue, name) && recv(fd, &more, 1, MSG_PEEK) != 0 &&
        act(intercom, &cue, strnlen(cue.name, sizeof cue.name)))
        send(fd, "", 1, MSG_NOSIGNAL);
    return true;
}

static void admit(struct intercom *intercom)
{
    int fd = accept4(intercom->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0) {
        /* The listener would stay ready, and this program would spin. */
        if (errno == EMFILE || errno == ENFILE)
            close_sockets(intercom);
        return;
    }
    if (!cue_peer_is_own(fd) || watch(intercom, fd) < 0) {
        close(fd);
        return;
    }
    if (intercom->caller_count == INTERCOM_CALLERS)
        hang_up(intercom, 0);
    intercom->callers[intercom->caller_count++] = fd;
}

void intercom_serve(struct intercom *intercom)
{
    if (intercom->ready >= 0)
        admit(intercom);
    int64_t until_ns = sample_now_ns() + TURN_NS;
    for (size_t i = 0; i < intercom->caller_count && sample_now_ns() < until_ns;) {
        if (hear(intercom, intercom->callers[i]))
            hang_up(intercom, i);
        else
            i++;
    }
}

void intercom_close(struct intercom *intercom, const struct sample *last)
{
    if (intercom->phases)
        send_phase(intercom, NULL, 0, last);
    close_sockets(intercom);
}
