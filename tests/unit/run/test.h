#ifndef TESTS_UNIT_RUN_TEST_H
#define TESTS_UNIT_RUN_TEST_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

/* Seeded, so that a failure repeats. */
static inline int64_t draw_below(uint64_t *seed, int64_t limit)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)(*seed >> 33U) % limit;
}

#endif
