#include "probe/heap/sample.h"

#include <string.h>

#include "base/clock.h"

#include "probe/core/launch.h"
#include "probe/core/store.h"
#include "probe/core/sys.h"

struct mw_sampling mw_sampling;

static uint64_t draws;

/* It is never unmapped, since free reads it without entering the probe. */
static bool clear_filter(void)
{
    if (mw_sampling.filter)
        return memset(mw_sampling.filter, 0, 1 << MW_FILTER_BITS);
    mw_publish(mw_sampling.filter, mw_sys_map(1 << MW_FILTER_BITS));
    if (!mw_sampling.filter)
        mw_probe_stop(MW_TROUBLE_NO_MEMORY);
    return mw_sampling.filter;
}

bool mw_sampling_reset(void)
{
    mw_sampling.interval = 0;
    const uint64_t interval = mw_min(mw_launch.options.sample_interval, MW_LONGEST_INTERVAL);
    if (interval && !clear_filter())
        return false;
    draws = mw_now();
    mw_header->sample_interval = mw_sampling.interval = interval;
    return true;
}

static uint64_t random_below(uint64_t limit)
{
    const uint64_t bits = mw_mix(__atomic_add_fetch(&draws, MW_GOLDEN, __ATOMIC_RELAXED));
    return (uint64_t)((unsigned __int128)bits * limit >> 64);
}

/* The probability of meeting a mark, times 4R^2. An empty block counts as one byte. */
static uint64_t chance_of(uint64_t size)
{
    return (size ?: 1) * (4 * mw_sampling.interval - (size ?: 1));
}

int32_t mw_sample_weight(uint64_t size)
{
    const uint64_t interval = mw_sampling.interval;
    return size >= interval ? 1 : (int32_t)((4 * interval * interval - 1) / chance_of(size) + 1);
}

MW_NOINLINE bool mw_sample_draw(uint64_t size)
{
    const uint64_t interval = mw_sampling.interval;
    if (size >= interval)
        return true;
    uint64_t left = mw_local.bytes_to_sample;
    if (!left) { /* a thread begins at a random point between two marks */
        const uint64_t distances[] = {random_below(2 * interval), random_below(2 * interval)};
        left = 1 + mw_min(distances[0], distances[1]);
    }
    const bool is_marked = left <= (size ?: 1);
    while (left <= (size ?: 1))
        left += 1 + random_below(2 * interval - 1);
    mw_local.bytes_to_sample = left - (size ?: 1);
    return is_marked && random_below((uint64_t)mw_sample_weight(size) * chance_of(size)) <
                            4 * interval * interval;
}

/* A counter that has filled up stays so. Its order follows that of the block's malloc and free. */
void mw_sample_count(const void *block, int change)
{
    uint8_t *counter = mw_sample_counter(block);
    for (uint8_t count = mw_peek(*counter);
         count != UINT8_MAX && !mw_compare_swap(*counter, count, (uint8_t)(count + change));)
        ;
}
