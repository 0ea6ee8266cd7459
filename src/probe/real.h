/* The functions that the hooks stand in front of: glibc's, or jemalloc's, or anyone's. */
#pragma once

#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/compiler.h"

/* clang-format off */
#define MW_REAL_FUNCTIONS(X) \
    X(malloc) X(calloc) X(realloc) X(free) \
    X(posix_memalign) X(aligned_alloc) X(memalign) X(valloc) X(pvalloc) \
    X(mmap) X(munmap) X(mremap) X(mprotect) \
    X(execve) X(execvpe) X(fexecve) X(posix_spawn) X(posix_spawnp) X(system) X(popen) \
    X(_exit) X(quick_exit) X(pthread_create) X(malloc_usable_size) X(sbrk) X(dlopen)
/* clang-format on */

struct mw_real {
#define MW_REAL_FIELD(name) __typeof__(name) *(name);
    MW_REAL_FUNCTIONS(MW_REAL_FIELD)
#undef MW_REAL_FIELD
    bool program_defines_malloc;
    bool is_libc_malloc;
    uintptr_t loader_start; /* where the dynamic linker lies */
    uintptr_t loader_size;
};

extern struct mw_real mw_real;

/* Called once, while there is one thread. */
void mw_real_resolve(void);
