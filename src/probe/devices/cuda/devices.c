/* The devices' domains, and what a device says of itself. */
#include "base/clock.h"
#include "probe/devices/cuda/record.h"

#define MEASURE_PAUSE (100 * MW_MILLISECOND)

static const struct mw_pool_type devices = {"cuda:", MW_POOL_DEVICE};
static const struct mw_pool_type host = {"cuda-", MW_POOL_DEVICE};

CUdevice mw_cuda_current_device(const struct mw_call *call)
{
    CUdevice device = 0;
    return mw_call_ask(call, cuCtxGetDevice, &device) ? mw_max(device, 0) : 0;
}

static struct mw_pool *pool_of(CUdevice device)
{
    return device == MW_CUDA_HOST ? mw_pool_named(&host, 0, "pinned")
                                  : mw_pool_numbered(&devices, (uint64_t)device, (unsigned)device);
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
                               struct mw_new_entry *entry)
{
    struct mw_pool *pool = !result || result == MW_CUDA_OUT_OF_MEMORY ? pool_of(device) : NULL;
    if (pool && !result) {
        entry->extent = entry->size;
        entry->site = mw_site_of_caller(&pool->domain, call->origin);
        return pool;
    }
    if (pool) {
        struct mw_ledger_fill fill = pool->ledger->fill;
        if (device != MW_CUDA_HOST)
            fill.device = measure(call, pool, device);
        mw_pool_fail(pool, call->origin, entry->size, fill);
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
