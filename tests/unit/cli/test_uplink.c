#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cmocka.h>

#include "cli/observe/uplink.h"

/* Of two frames that could not be sent, since the daemon had answered the HELLO and closed. */
static bool is_delivered(uint64_t acknowledged)
{
    int pair[2];
    struct uplink uplink;
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair), 0);
    uplink_init(&uplink, "/dev/null/none");
    uplink.fd = pair[0];
    uplink.connections = 1;
    for (int i = 0; i < 2; i++)
        uplink_queue(&uplink, FRAME_EXIT, &(struct frame_exit){0}, sizeof(struct frame_exit), NULL,
                     0);
    struct {
        struct frame_ack ack;
        struct frame_error error;
        char cause[8];
    } reply = {{{sizeof reply.ack, FRAME_ACK, 0}, acknowledged, 0},
               {{sizeof reply - sizeof reply.ack, FRAME_ERROR, 0}, EPERM, 0},
               "ended"};
    assert_int_equal(write(pair[1], &reply, sizeof reply), sizeof reply);
    close(pair[1]);
    bool delivered = uplink_finish(&uplink, false);
    free(uplink.backlog.bytes);
    return delivered;
}

static void an_acknowledgement_before_a_refusal_covers_what_was_not_sent_again(void **state)
{
    (void)state;
    assert_true(is_delivered(2));
    assert_false(is_delivered(1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_acknowledgement_before_a_refusal_covers_what_was_not_sent_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
