/* cmocka, with the headers that it needs first. */
#ifndef TEST_CLIENT_TEST_H
#define TEST_CLIENT_TEST_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* The analyzer cannot see that a failed assertion ends the test. */
#ifdef __clang_analyzer__
#define _assert_true(result, expression, file, line) ((result) ? (void)0 : __builtin_trap())
#endif

#define TEST(name) static void name(__attribute__((unused)) void **state)

#endif
