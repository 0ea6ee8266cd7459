/* Preloaded, it makes the allocations from FAIL_FIRST to FAIL_LAST fail in the memwhy command, and
 * keeps their count in the file "calls". */
#include "common.h"

#include <fcntl.h>

void *__libc_malloc(size_t);
void *__libc_calloc(size_t, size_t);
void *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t);

static long first, last, count;
static char *counter;

__attribute__((constructor)) static void start(void)
{
    if (strcmp(program_invocation_short_name, "memwhy"))
        return;
    first = atol(getenv("FAIL_FIRST"));
    last = atol(getenv("FAIL_LAST"));
    const int fd = open("calls", O_RDWR | O_CREAT | O_TRUNC, 0600);
    CHECK(write(fd, "0000000000", 10) == 10);
    counter = mmap(NULL, 10, PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
}

static int fails(void)
{
    if (!counter)
        return 0;
    const long number = __atomic_add_fetch(&count, 1, __ATOMIC_RELAXED);
    for (long rest = number, digit = 9; rest; rest /= 10)
        counter[digit--] = '0' + rest % 10;
    return number >= first && number <= last && (errno = ENOMEM);
}

void *malloc(size_t size)
{
    return fails() ? NULL : __libc_malloc(size);
}

void *calloc(size_t items, size_t size)
{
    return fails() ? NULL : __libc_calloc(items, size);
}

void *realloc(void *block, size_t size)
{
    return fails() ? NULL : __libc_realloc(block, size);
}

void *aligned_alloc(size_t alignment, size_t size)
{
    return fails() ? NULL : __libc_memalign(alignment, size);
}
