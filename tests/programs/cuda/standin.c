/* A stand-in for libcuda.so.1: two devices of 256 MiB, with no memory behind their addresses. It
 * counts the bytes in use, for tests to compare with memwhy's figures. With -DBARE it lacks the
 * query functions that memwhy calls for extra detail, such as a device's size. */
/* clang-format off */
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "../assembly.h"

enum { INVALID = 1, OUT_OF_MEMORY = 2, HOST = 2, MOST = 4096, PER_THREAD = 2 };
#define TOTAL ((size_t)256 << 20)
#define BASE ((uint64_t)0x500000000000)
#define SPACING ((uint64_t)1 << 32)

struct context {
    int device, references;
};

/* A block's address follows from its index, so a freed address is soon used again. */
static struct block {
    size_t size;
    int device, handles, mappings;
    struct context *context;
} blocks[MOST];

static struct mapping {
    uint64_t start, size;
    struct block *block;
} mappings[MOST];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct context primaries[2] = {{0}, {1}};
static __thread struct context *current;
static void *capturing;
static size_t used[3], foreign;

static int allocate(uint64_t *ret, size_t size, int device, struct context *context)
{
    if (!size || !ret)
        return INVALID;
    pthread_mutex_lock(&lock);
    int at = 0;
    while (at < MOST && blocks[at].size)
        at++;
    const bool fits = at < MOST && size <= TOTAL - used[device] - (device == HOST ? 0 : foreign);
    if (fits) {
        blocks[at] = (struct block){size, device, 1, 0, context};
        used[device] += size;
        *ret = BASE + at * SPACING;
    }
    pthread_mutex_unlock(&lock);
    return fits ? 0 : OUT_OF_MEMORY;
}

static struct block *block_at(uint64_t address)
{
    const uint64_t at = (address - BASE) / SPACING;
    return at < MOST && address % SPACING == 0 && blocks[at].size ? &blocks[at] : NULL;
}

static int release(struct block *block, int handles, int mapped)
{
    if (!block)
        return INVALID;
    pthread_mutex_lock(&lock);
    block->handles -= handles;
    block->mappings -= mapped;
    if (!block->handles && !block->mappings) {
        used[block->device] -= block->size;
        block->size = 0;
    }
    pthread_mutex_unlock(&lock);
    return 0;
}

static int end(struct context *context)
{
    for (struct block *block = blocks; block < blocks + MOST; block++)
        if (block->size && block->context == context)
            release(block, 1, 0);
    return 0;
}

/* For the tests. */
size_t standin_used(int device) { return used[device]; }
void standin_share(size_t bytes) { foreign = bytes; }
void standin_capture(void *stream) { capturing = stream; }

/* The exported function is not the one that a lookup gives, as in the real driver. */
#define FUNCTION(name, ...)                                                                        \
    static int inner_##name(__VA_ARGS__);                                                          \
    __asm__(".pushsection .text\n.globl " #name "\n.type " #name ", @function\n" #name             \
            ": " JUMP "inner_" #name "\n.popsection");                                                 \
    __attribute__((used)) static int inner_##name(__VA_ARGS__)

FUNCTION(cuInit, unsigned flags) { return 0; }
FUNCTION(cuDriverGetVersion, int *ret) { return *ret = 13000, 0; }
FUNCTION(cuDeviceGet, int *ret, int number) { return *ret = number, number < 2 ? 0 : 101; }
FUNCTION(cuCtxSetCurrent, struct context *context) { return current = context, 0; }
FUNCTION(cuCtxCreate_v2, struct context **ret, unsigned flags, int device)
{
    *(current = *ret = malloc(sizeof **ret)) = (struct context){device, 1};
    return 0;
}
FUNCTION(cuCtxDestroy_v2, struct context *context) { return end(context); }
FUNCTION(cuCtxAttach, struct context **ret) { return (*ret = current)->references++, 0; }
FUNCTION(cuCtxDetach, struct context *context) { return --context->references ? 0 : end(context); }
FUNCTION(cuDevicePrimaryCtxRetain, struct context **ret, int device)
{
    return (*ret = &primaries[device])->references++, 0;
}
FUNCTION(cuDevicePrimaryCtxRelease, int device) { return inner_cuCtxDetach(&primaries[device]); }
FUNCTION(cuDevicePrimaryCtxRelease_v2, int device) { return inner_cuCtxDetach(&primaries[device]); }
FUNCTION(cuDevicePrimaryCtxReset, int device) { return end(&primaries[device]); }
FUNCTION(cuDevicePrimaryCtxReset_v2, int device) { return end(&primaries[device]); }
FUNCTION(cuCtxGetCurrent, struct context **ret) { return *ret = current, 0; }

FUNCTION(cuMemAlloc, uint32_t *ret, uint32_t size) { return *ret = 32, 0; }
FUNCTION(cuMemAlloc_v2, uint64_t *ret, size_t size)
{
    return allocate(ret, size, current->device, current);
}
FUNCTION(cuMemAllocManaged, uint64_t *ret, size_t size) { return inner_cuMemAlloc_v2(ret, size); }
FUNCTION(cuMemAllocPitch_v2, uint64_t *ret, size_t *pitch, size_t width, size_t height)
{
    extern int cuMemAlloc_v2(uint64_t *, size_t); /* memwhy sees this nested call too */
    return cuMemAlloc_v2(ret, (*pitch = (width + 511) / 512 * 512) * height);
}
FUNCTION(cuMemFree_v2, uint64_t address) { return release(block_at(address), 1, 0); }
FUNCTION(cuMemAllocHost_v2, uint64_t *ret, size_t size) { return allocate(ret, size, HOST, current); }
FUNCTION(cuMemHostAlloc, uint64_t *ret, size_t size) { return allocate(ret, size, HOST, current); }
FUNCTION(cuMemFreeHost, uint64_t address) { return release(block_at(address), 1, 0); }

FUNCTION(cuMemAllocAsync, uint64_t *ret, size_t size, void *stream)
{
    if (stream && stream == capturing)
        return *ret = BASE - SPACING, 0;
    return allocate(ret, size, current->device, NULL);
}
FUNCTION(cuMemAllocAsync_ptsz, uint64_t *ret, size_t size, void *stream)
{
    return inner_cuMemAllocAsync(ret, size, stream ?: (void *)PER_THREAD);
}
FUNCTION(cuMemAllocFromPoolAsync, uint64_t *ret, size_t size, intptr_t device_of_pool)
{
    return allocate(ret, size, device_of_pool, NULL);
}
FUNCTION(cuMemPoolCreate, intptr_t *ret, const int *where) { return *ret = where[2] == 1 ? where[3] : HOST, 0; }
FUNCTION(cuStreamBeginCapture_v2, void *stream) { return capturing = stream, 0; }
FUNCTION(cuStreamEndCapture, void *stream) { return capturing = NULL, 0; }
FUNCTION(cuMemFreeAsync, uint64_t address) { return release(block_at(address), 1, 0); }
FUNCTION(cuMemFreeAsync_ptsz, uint64_t address) { return release(block_at(address), 1, 0); }

/* Arrays are assumed to hold one float for each element, as those of the tests do. */
FUNCTION(cuArrayCreate_v2, uint64_t *ret, const size_t *shape)
{
    return inner_cuMemAlloc_v2(ret, shape[0] * shape[1] * 4);
}
FUNCTION(cuArray3DCreate_v2, uint64_t *ret, const size_t *shape)
{
    return inner_cuMemAlloc_v2(ret, shape[0] * shape[1] * shape[2] * 4);
}
FUNCTION(cuMipmappedArrayCreate, uint64_t *ret, const size_t *shape, unsigned levels)
{
    size_t size = 0;
    while (levels--)
        size += (shape[0] >> levels) * (shape[1] >> levels) * 4;
    return inner_cuMemAlloc_v2(ret, size);
}
FUNCTION(cuArrayDestroy, uint64_t array) { return release(block_at(array), 1, 0); }
FUNCTION(cuMipmappedArrayDestroy, uint64_t array) { return release(block_at(array), 1, 0); }

FUNCTION(cuMemCreate, uint64_t *ret, size_t size, const int *where)
{
    return allocate(ret, size, where[2] == 1 ? where[3] : HOST, NULL);
}
FUNCTION(cuMemRelease, uint64_t handle) { return release(block_at(handle), 1, 0); }
FUNCTION(cuMemMap, uint64_t start, size_t size, size_t offset, uint64_t handle)
{
    struct mapping *mapping = mappings;
    while (mapping->block)
        mapping++;
    *mapping = (struct mapping){start, size, block_at(handle)};
    return release(mapping->block, 0, -1);
}
FUNCTION(cuMemUnmap, uint64_t start, size_t size)
{
    for (struct mapping *mapping = mappings; mapping < mappings + MOST; mapping++)
        if (mapping->block && mapping->start - start < size)
            release(mapping->block, 0, 1), mapping->block = NULL;
    return 0;
}
FUNCTION(cuMemRetainAllocationHandle, uint64_t *ret, uint64_t address)
{
    for (struct mapping *mapping = mappings; mapping < mappings + MOST; mapping++)
        if (mapping->block && address - mapping->start < mapping->size)
            return *ret = BASE + (mapping->block - blocks) * SPACING, release(mapping->block, -1, 0);
    return INVALID;
}

/* For the pool. A stream is a count of unfinished work, which each query lowers by one. */
static __thread struct context *pushed[8];
static __thread int depth;
FUNCTION(cuCtxPushCurrent_v2, struct context *context) { return pushed[depth++] = current, current = context, 0; }
FUNCTION(cuCtxPopCurrent_v2, struct context **ret) { return *ret = current, current = pushed[--depth], 0; }
FUNCTION(cuDeviceGetAttribute, int *ret, int attribute) { return *ret = !getenv("STANDIN_NO_VIRTUAL"), 0; }
FUNCTION(cuMemGetAllocationGranularity, size_t *ret) { return *ret = 2 << 20, 0; }
FUNCTION(cuMemAddressReserve, uint64_t *ret, size_t size)
{
    static uint64_t next = BASE / 2;
    return size % (2 << 20) ? INVALID : (*ret = __atomic_fetch_add(&next, size, __ATOMIC_RELAXED), 0);
}
FUNCTION(cuMemAddressFree, uint64_t start, size_t size) { return 0; }
FUNCTION(cuMemSetAccess, uint64_t start, size_t size) { return 0; }
FUNCTION(cuEventCreate, int ***ret) { return current ? *ret = calloc(1, sizeof **ret), 0 : INVALID; }
FUNCTION(cuEventRecord, int **event, int *stream) { return *event = stream, 0; }
FUNCTION(cuEventQuery, int **event) { return *event && **event ? --**event, 600 : 0; }
FUNCTION(cuEventDestroy_v2, int **event) { return free(event), 0; }

#ifndef BARE
FUNCTION(cuDeviceTotalMem_v2, size_t *ret) { return *ret = TOTAL, 0; }
FUNCTION(cuCtxGetDevice, int *ret) { return current ? *ret = current->device, 0 : INVALID; }
FUNCTION(cuDevicePrimaryCtxGetState, int device, unsigned *flags, int *active)
{
    return *active = primaries[device].references > 0, 0;
}
FUNCTION(cuMemGetInfo_v2, size_t *free, size_t *total)
{
    return *free = TOTAL - used[current->device] - foreign, *total = TOTAL, 0;
}
FUNCTION(cuPointerGetAttribute, int *ret, int attribute, uint64_t address)
{
    return block_at(address) ? *ret = block_at(address)->device % HOST, 0 : INVALID;
}
FUNCTION(cuStreamIsCapturing, void *stream, int *ret)
{
    return *ret = stream && stream == capturing, 0;
}
#endif

static int inner_cuGetProcAddress_v2(const char *, void **, int, uint64_t, int *);
FUNCTION(cuGetProcAddress, const char *name, void **ret, int version, uint64_t flags)
{
    return inner_cuGetProcAddress_v2(name, ret, version, flags, NULL);
}

static int from_the_future(void) { return 14; }

FUNCTION(cuGetProcAddress_v2, const char *name, void **ret, int version, uint64_t flags, int *status)
{
#define ROW(name, suffix, version) {#name, version, #suffix, inner_##name##suffix}
    static const struct {
        const char *name;
        int version;
        const char *suffix;
        void *function;
    } rows[] = {
        ROW(cuInit, , 2000), ROW(cuDriverGetVersion, , 2020), ROW(cuDeviceGet, , 2000),
        ROW(cuCtxSetCurrent, , 4000), ROW(cuCtxCreate, _v2, 3020), ROW(cuCtxDestroy, _v2, 4000),
        ROW(cuCtxAttach, , 2000), ROW(cuCtxDetach, , 2000), ROW(cuDevicePrimaryCtxRetain, , 7000),
        ROW(cuDevicePrimaryCtxRelease, , 7000), ROW(cuDevicePrimaryCtxRelease, _v2, 11000),
        ROW(cuDevicePrimaryCtxReset, , 7000), ROW(cuDevicePrimaryCtxReset, _v2, 11000),
        ROW(cuMemAlloc, , 2000), ROW(cuMemAlloc, _v2, 3020), ROW(cuMemAllocManaged, , 6000),
        {"cuMemAllocManaged", 14000, "_v2", from_the_future},
        ROW(cuMemAllocPitch, _v2, 3020), ROW(cuMemFree, _v2, 3020), ROW(cuMemAllocHost, _v2, 3020),
        ROW(cuMemHostAlloc, , 2020), ROW(cuMemFreeHost, , 2000), ROW(cuMemAllocAsync, , 11020),
        ROW(cuMemAllocAsync, _ptsz, 11020), ROW(cuMemAllocFromPoolAsync, , 11020),
        ROW(cuMemFreeAsync, , 11020), ROW(cuMemFreeAsync, _ptsz, 11020),
        ROW(cuArrayCreate, _v2, 3020), ROW(cuArray3DCreate, _v2, 3020),
        ROW(cuMipmappedArrayCreate, , 5000), ROW(cuArrayDestroy, , 2000),
        ROW(cuMipmappedArrayDestroy, , 5000), ROW(cuMemCreate, , 10020), ROW(cuMemRelease, , 10020),
        ROW(cuMemMap, , 10020), ROW(cuMemUnmap, , 10020), ROW(cuMemRetainAllocationHandle, , 11000),
        ROW(cuGetProcAddress, , 11030), ROW(cuGetProcAddress, _v2, 12000),
    };
    *ret = NULL;
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++)
        if (!strcmp(rows[i].name, name) && rows[i].version <= version &&
            (strcmp(rows[i].suffix, "_ptsz") || flags & PER_THREAD))
            *ret = rows[i].function;
    if (status)
        *status = !*ret;
    return 0;
}
