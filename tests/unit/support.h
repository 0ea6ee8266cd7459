/* What every unit test includes. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "base/compiler.h"

#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

#define RUN_TESTS(...)                                                                             \
    int main(void)                                                                                 \
    {                                                                                              \
        const struct CMUnitTest tests[] = {__VA_ARGS__};                                           \
        return cmocka_run_group_tests(tests, NULL, NULL);                                          \
    }

#define CASE cmocka_unit_test

/* The same numbers in every run. */
uint64_t random_below(uint64_t limit);
