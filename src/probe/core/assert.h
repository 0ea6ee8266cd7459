/* Assertions for debug builds. libc's assert allocates and uses stdio, so a hook cannot call it. */
#pragma once

#ifdef NDEBUG
#define mw_assert(condition) ((void)sizeof(condition))
#else
#define mw_assert(condition)                                                                       \
    ((condition) ? (void)0 : mw_assert_fail(__FILE__, __LINE__, #condition))
#endif

__attribute__((noreturn)) void mw_assert_fail(const char *file, unsigned line, const char *what);
