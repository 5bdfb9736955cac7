/* A session lasts as long as its process, so each test of one runs in a child. */
#ifndef TEST_CLIENT_CHILD_H
#define TEST_CLIENT_CHILD_H

#include "client-lib/src/session/session.h"
#include "tests/unit/client/test.h"

/* For use in the child, where cmocka's assertions would jump back into its runner. */
#define CHECK(condition) ((condition) ? (void)0 : child_fail(__FILE__, __LINE__, #condition))

#define CHILD_TEST(name)                                                                           \
    static void name##_body(void);                                                                 \
    TEST(name)                                                                                     \
    {                                                                                              \
        assert_int_equal(child_run(name##_body), 0);                                               \
    }                                                                                              \
    static void name##_body(void)

/* Returns the exit code, or 128 plus the signal. The child finds no daemon unless it makes one. */
int child_run(void (*body)(void));

_Noreturn void child_fail(const char *file, int line, const char *condition);

/* The session's shared memory, reached as the daemon reaches it. */
struct board *child_board(uint32_t index);

/* Finished spans of a region, over all boards. */
uint64_t child_span_count(uint32_t region);

#endif
