#include "probe/core/look.h"

#include <time.h>

#include "probe/core/store.h"
#include "probe/core/sys.h"

#define LEAST_BYTES (4 * MW_MIB)

/* The wait is shorter than a lock's timeout, since the caller may hold a pool's lock. */
enum { NAP_NANOSECONDS = 1000000, NAPS_PER_CALL = 50, MOST_CALLS = 60 };

static MW_PER_IMAGE struct {
    uint32_t is_asking;
    uint64_t bytes; /* at the last request */
} request;

static void wait_for_look(void)
{
    const uint32_t number = mw_header->looks_asked + 1;
    /* Publishes the record of the failure, which the look reads. */
    mw_publish(mw_header->looks_asked, number);
    for (int nap = 0; nap < NAPS_PER_CALL * MOST_CALLS; nap++) {
        if (mw_acquire(mw_header->looks_answered) == number ||
            (nap % NAPS_PER_CALL == 0 && !mw_store_ask_for_look()))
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
