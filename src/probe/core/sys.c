#include "probe/core/sys.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "arch/arch.h"
#include "base/clock.h"
#include "probe/core/filter.h"

static MW_NOINLINE long call_if_allowed(long a, long b, long c, long d, long e, long f, long number)
{
    return mw_filter_allows(number, (const long[]){a, b, c, d, e, f})
               ? mw_raw_syscall(number, a, b, c, d, e, f)
               : -EPERM;
}

MW_NOINLINE long mw_sys_call(long a, long b, long c, long d, long e, long f, long number)
{
    return mw_unlikely(mw_peek(mw_has_filter)) ? call_if_allowed(a, b, c, d, e, f, number)
                                               : mw_raw_syscall(number, a, b, c, d, e, f);
}

int mw_sys_keep_apart(long fd)
{
    if (fd < 0 || fd > STDERR_FILENO)
        return (int)fd;
    /* The program has closed a standard stream, and may still write to its number. */
    const long moved = mw_syscall(fcntl, fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    mw_syscall(close, fd);
    return (int)moved;
}

int mw_sys_open(const char *path, int flags)
{
    if (mw_has_unseen_filter()) /* opening files is the first thing that a sandbox forbids */
        return -EPERM;
    long fd;
    do
        fd = mw_syscall(openat, AT_FDCWD, path, flags | O_CLOEXEC, 0600);
    while (fd == -EINTR);
    return mw_sys_keep_apart(fd);
}

void mw_sys_read_text(const char *path, char *ret, size_t size)
{
    long length = 0;
    int fd = mw_sys_open(path, O_RDONLY);
    if (fd >= 0) {
        length = mw_syscall(read, fd, ret, size - 1);
        mw_syscall(close, fd);
    }
    ret[mw_max(length, 0)] = '\0';
}

void mw_sys_sleep(uint64_t time)
{
    const struct timespec duration = mw_timespec(time);
    if (mw_syscall(nanosleep, &duration) != -EPERM)
        return;
    for (const uint64_t end = mw_now() + time; mw_now() < end;)
        mw_cpu_relax();
}

void *mw_sys_map(size_t size)
{
    long pages = mw_syscall(mmap, 0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    if (pages < 0)
        return NULL;
    /* This keeps them out of core dumps, and the pair marks them as ours in /proc/PID/smaps. */
    mw_syscall(madvise, pages, size, MADV_DONTDUMP);
    mw_syscall(madvise, pages, size, MADV_RANDOM);
    return (void *)pages;
}

bool mw_sys_readable(uintptr_t address)
{
    /* The kernel fetches the new mask before it looks at `how`, and every sandbox allows it. */
    const int no_such_how = -1;
    return address && mw_syscall(rt_sigprocmask, no_such_how, address, 0, 8) == -EINVAL;
}
