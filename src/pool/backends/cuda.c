/* A CUDA device, in its primary context. The driver is loaded at run time. */
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>

#include "pool/backends/cuda_api.h"
#include "pool/internal.h"

/* The driver cannot unmap part of an allocation, so each granule is a separate allocation. */
enum { MOST_GRANULES = 8192 };

struct cuda {
#define DECLARE(name, parameters)                                                                  \
    unsigned(*name) parameters; /* NOLINT(bugprone-macro-parentheses) */
    MW_CU_NEEDED(DECLARE)
    MW_CU_VIRTUAL(DECLARE)
    CUcontext context;
    struct mw_cu_placement placement;
    size_t granularity;
    bool has_virtual;
};

static void leave(struct cuda *const *cuda)
{
    (*cuda)->cuCtxPopCurrent_v2(&(CUcontext){0});
}

/* Declares `cuda`, and makes the pool's CUDA context current until the end of the scope. */
#define ENTER(context)                                                                             \
    __attribute__((cleanup(leave))) struct cuda *const cuda = (context);                           \
    cuda->cuCtxPushCurrent_v2(cuda->context)

static void *acquire(void *context, size_t size)
{
    ENTER(context);
    CUdeviceptr start;
    return cuda->cuMemAlloc_v2(&start, size) ? NULL : (void *)start;
}

static void release(void *context, void *start, MW_UNUSED size_t size)
{
    ENTER(context);
    cuda->cuMemFree_v2((CUdeviceptr)start);
}

static void *reserve(void *context, size_t size)
{
    ENTER(context);
    CUdeviceptr start;
    return cuda->cuMemAddressReserve(&start, size, 0, 0, 0) ? NULL : (void *)start;
}

static void unreserve(void *context, void *start, size_t size)
{
    ENTER(context);
    cuda->cuMemAddressFree((CUdeviceptr)start, size);
}

static void unmap(void *context, void *start, size_t size)
{
    ENTER(context);
    for (size_t offset = 0; offset < size; offset += cuda->granularity)
        cuda->cuMemUnmap((CUdeviceptr)start + offset, cuda->granularity);
}

static bool map_granule(const struct cuda *cuda, CUdeviceptr start)
{
    CUmemGenericAllocationHandle handle;
    if (cuda->cuMemCreate(&handle, cuda->granularity, (const void *)&cuda->placement, 0))
        return false;
    const bool is_mapped = !cuda->cuMemMap(start, cuda->granularity, 0, handle, 0);
    cuda->cuMemRelease(handle); /* the mapping keeps the memory alive */
    return is_mapped;
}

static bool map(void *context, void *start, size_t size)
{
    ENTER(context);
    size_t mapped = 0;
    while (mapped < size && map_granule(cuda, (CUdeviceptr)start + mapped))
        mapped += cuda->granularity;
    const struct mw_cu_access access = {MW_CU_ON_DEVICE, cuda->placement.device, MW_CU_READ_WRITE};
    if (mapped == size && !cuda->cuMemSetAccess((CUdeviceptr)start, size, (const void *)&access, 1))
        return true;
    unmap(cuda, start, mapped);
    return false;
}

static void *record(void *context, void *stream)
{
    ENTER(context);
    CUevent event;
    if (cuda->cuEventCreate(&event, MW_CU_WITHOUT_TIMING))
        return NULL;
    if (!cuda->cuEventRecord(event, stream))
        return event;
    cuda->cuEventDestroy_v2(event);
    return NULL;
}

/* An error counts as done, since the context runs no more work after one. */
static bool is_done(void *context, void *event)
{
    ENTER(context);
    return cuda->cuEventQuery(event) != MW_CU_NOT_READY;
}

static void forget(void *context, void *event)
{
    ENTER(context);
    cuda->cuEventDestroy_v2(event);
}

static void finish(void *context)
{
    struct cuda *cuda = context;
    cuda->cuDevicePrimaryCtxRelease(cuda->placement.device);
    free(cuda);
}

/* Loads the driver first. It is never unloaded, since it has threads of its own. */
static bool open_device(struct cuda *cuda, int number)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (!driver)
        return mw_pool_fail(ENODEV, "cannot load the CUDA driver: %s", dlerror());
    const char *missing = NULL;
#define LOAD(name, parameters) missing = (cuda->name = dlsym(driver, #name)) ? missing : #name;
    MW_CU_NEEDED(LOAD)
    if (missing)
        return mw_pool_fail(ENODEV, "the CUDA driver lacks %s", missing);
    MW_CU_VIRTUAL(LOAD)
    cuda->has_virtual = !missing;

    int device = 0;
    const unsigned result = cuda->cuInit(0)
                                ?: cuda->cuDeviceGet(&device, number)
                                ?: cuda->cuDevicePrimaryCtxRetain(&cuda->context, device);
    cuda->placement = (struct mw_cu_placement){MW_CU_PINNED, 0, MW_CU_ON_DEVICE, device};
    return !result || mw_pool_fail(ENODEV, "cannot open CUDA device %d: error %u", number, result);
}

static void allow_growth_in_place(struct memwhy_pool *pool, struct cuda *cuda)
{
    const int device = cuda->placement.device;
    int is_supported = 0;
    size_t total = 0;
    if (cuda->cuDeviceGetAttribute(&is_supported, MW_CU_HAS_VIRTUAL_MEMORY, device) ||
        !is_supported || cuda->cuDeviceTotalMem_v2(&total, device) ||
        cuda->cuMemGetAllocationGranularity(&cuda->granularity, (const void *)&cuda->placement, 0))
        return;
    while (mw_min(total, pool->options.limit ?: SIZE_MAX) / cuda->granularity > MOST_GRANULES)
        cuda->granularity *= 2;
    pool->backend.reserve = reserve;
    pool->backend.granularity = cuda->granularity;
    pool->backend.address_space = 4 * total; /* room to unmap holes and map anew further up */
}

bool mw_backend_cuda(struct memwhy_pool *pool)
{
    struct cuda *cuda = calloc(1, sizeof *cuda);
    if (!cuda)
        return mw_pool_fail_bookkeeping();
    if (!open_device(cuda, pool->options.device)) {
        free(cuda);
        return false;
    }
    pool->options.backend_context = cuda;
    pool->backend = (struct memwhy_pool_backend){
        acquire, release, NULL, unreserve, map, unmap, 0, 0, record, is_done, forget, finish};
    if (cuda->has_virtual)
        allow_growth_in_place(pool, cuda);
    return true;
}
