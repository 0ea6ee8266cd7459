/* The devices' domains, and what a device says of itself. */
#include "base/clock.h"
#include "probe/cuda/record.h"
#include "probe/failure.h"

#define MEASURE_PAUSE (100 * MW_MILLISECOND)

CUdevice mw_cuda_current_device(const struct mw_call *call)
{
    CUdevice device = 0;
    return mw_call_ask(call, cuCtxGetDevice, &device) ? mw_max(device, 0) : 0;
}

static struct mw_pool *pool_of(CUdevice device)
{
    const uint64_t key = mw_pool_key("cuda:", (uint64_t)device);
    return mw_pool_find(key)
               ?: device == MW_CUDA_HOST
                  ? mw_pool_name(key, MW_POOL_DEVICE, "cuda-", "pinned")
                  : mw_pool_number(key, MW_POOL_DEVICE, "cuda:", (unsigned)device);
}

static struct mw_ledger_device measure(const struct mw_call *call, const struct mw_pool *pool,
                                       CUdevice device)
{
    /* In the usual mode, a call that the driver thinks unsafe spoils another thread's capture. */
    unsigned mode = MW_CUDA_RELAXED_CAPTURE;
    const bool is_relaxed = mw_call_ask(call, cuThreadExchangeStreamCaptureMode, &mode);
    size_t free = 0;
    size_t total = 0;
    const bool knows_free =
        mw_cuda_current_device(call) == device && mw_call_ask(call, cuMemGetInfo_v2, &free, &total);
    if (!knows_free && !mw_call_ask(call, cuDeviceTotalMem_v2, &total, device))
        total = 0;
    if (is_relaxed)
        (void)mw_call_ask(call, cuThreadExchangeStreamCaptureMode, &mode);
    return (struct mw_ledger_device){total, knows_free ? free : UINT64_MAX,
                                     mw_peek(pool->ledger->fill.taken_bytes)};
}

struct mw_pool *mw_cuda_charge(const struct mw_call *call, CUresult result, CUdevice device,
                               struct mw_piece *piece)
{
    struct mw_pool *pool = !result || result == MW_CUDA_OUT_OF_MEMORY ? pool_of(device) : NULL;
    if (pool && !result) {
        piece->extent = piece->size;
        piece->site = mw_site_of_caller(&pool->domain, call->origin);
        return pool;
    }
    if (pool) {
        struct mw_ledger_fill fill = pool->ledger->fill;
        if (device != MW_CUDA_HOST)
            fill.device = measure(call, pool, device);
        mw_failure_note_in_pool(&pool->domain, call->origin, piece->size, fill);
    }
    return NULL;
}

/* Asking is slow, so it is done only near the peak: after a pause, or when that has risen much. */
void mw_cuda_watch(const struct mw_call *call, struct mw_pool *pool, CUdevice device)
{
    struct mw_ledger_fill *fill = &pool->ledger->fill;
    const uint64_t counted = mw_peek(fill->taken_bytes);
    if (device == MW_CUDA_HOST || counted < fill->device.counted_bytes)
        return;
    const uint64_t now = mw_clock_read(CLOCK_MONOTONIC_COARSE);
    if (now < mw_peek(pool->next_measure_time) &&
        counted - fill->device.counted_bytes <= fill->device.counted_bytes / 8)
        return;
    mw_poke(pool->next_measure_time, now + MEASURE_PAUSE);
    fill->device = measure(call, pool, device);
}
