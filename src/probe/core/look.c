#include "probe/core/look.h"

#include <fcntl.h>
#include <string.h>
#include <time.h>

#include "probe/core/launch.h"
#include "probe/core/store.h"
#include "probe/core/sys.h"

#define LEAST_BYTES (4 * MW_MIB)

/* The wait is shorter than a lock's timeout, since the caller may hold a pool's lock. */
enum { NAP_NANOSECONDS = 1000000, NAPS_PER_CALL = 50, MOST_CALLS = 60 };

static MW_PER_IMAGE struct {
    uint32_t is_asking;
    uint64_t bytes; /* at the last request */
    char path[PATH_MAX + sizeof MW_LOOK_FILE];
} request;

/* Closing a FIFO wakes its reader. Without a reader it cannot be opened. */
static bool wake_memwhy(void)
{
    const int fd = mw_sys_open(request.path, O_WRONLY | O_NONBLOCK);
    return fd >= 0 && mw_syscall(close, fd) == 0;
}

static void wait_for_look(void)
{
    stpcpy(stpcpy(stpcpy(request.path, mw_launch.ledgers), "/"), MW_LOOK_FILE);
    const uint32_t number = mw_header->looks_asked + 1;
    mw_publish(mw_header->looks_asked, number);
    for (int nap = 0; nap < NAPS_PER_CALL * MOST_CALLS; nap++) {
        if (mw_acquire(mw_header->looks_answered) == number ||
            (nap % NAPS_PER_CALL == 0 && !wake_memwhy()))
            return;
        mw_syscall(nanosleep, &(struct timespec){.tv_nsec = NAP_NANOSECONDS});
    }
}

void mw_ask_for_look(uint64_t bytes)
{
    uint32_t is_asking = false;
    if (bytes < LEAST_BYTES || !mw_compare_swap(request.is_asking, is_asking, true))
        return;
    if (bytes - bytes / 8 > request.bytes) {
        request.bytes = bytes;
        wait_for_look();
    }
    mw_publish(request.is_asking, false);
}
