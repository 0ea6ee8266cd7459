/* For the test programs. A function marked SITE keeps its own frame and its allocation. */
#pragma once
#define _GNU_SOURCE 1

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "assembly.h"

#define SITE __attribute__((noinline, used))
#define MIB (1L << 20)
#define PAGE getpagesize()

#define KEEP(value)                                                                                \
    ({                                                                                             \
        __typeof__(value) kept = (value);                                                          \
        __asm__ volatile("" : "+r"(kept) : : "memory");                                            \
        kept;                                                                                      \
    })

#define CHECK(condition)                                                                           \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), _exit(99)))

/* Defines a function that allocates `size` bytes and returns them. */
#define HOLDER(name, size)                                                                         \
    SITE static void *name(void)                                                                   \
    {                                                                                              \
        return KEEP(malloc(size));                                                                 \
    }

static inline int exit_status_of(pid_t child)
{
    int status;
    CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status));
    return WEXITSTATUS(status);
}
