/* System calls, made directly. libc's wrappers would set errno, act on thread cancellation and
 * pass through other preloaded libraries. Failure is minus the error number. A call that the
 * program's seccomp filter forbids is not made, and fails with EPERM. */
#pragma once

#include <sys/syscall.h>

#include "arch/arch.h"

long mw_sys_call(long a, long b, long c, long d, long e, long f, long number);

#define mw_syscall(...) mw_syscall_padded(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define mw_syscall_padded(name, a, b, c, d, e, f, ...)                                             \
    mw_sys_call((long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f), SYS_##name)

/* Returns a descriptor that is never one of the standard three. Close it before the hook ends. */
int mw_sys_open(const char *path, int flags);

/* Moves a new descriptor off the standard three. It passes a failure on. */
int mw_sys_keep_apart(long fd);

/* Reads the start of a file as a string, which is empty on failure. */
void mw_sys_read_text(const char *path, char *ret, size_t size);

/* Zeroed private pages, or NULL. */
void *mw_sys_map(size_t size);

/* Whether the word at `address` can be read without a fault. */
bool mw_sys_readable(uintptr_t address);

/* False if a seccomp filter forbids the test, which then calls everything unreadable. */
static inline bool mw_sys_can_test_memory(void)
{
    return mw_sys_readable((uintptr_t)__builtin_frame_address(0));
}

/* It spins where a sandbox forbids sleeping, so that timeouts keep their length. */
void mw_sys_sleep(uint64_t time);
