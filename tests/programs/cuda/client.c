/* Usage: client ROUTE SCENE. Uses the driver by one route: `linked` (built with -DLINKED), `dlsym`,
 * or `lookup` and `old-lookup`, which follow the static runtimes of CUDA 13 and 11. At the end it
 * prints what the stand-in has in use on each device and on the host. */
#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MIB ((size_t)1 << 20)
#define APART __attribute__((noinline, optimize("no-optimize-sibling-calls"))) static

typedef int function(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t);

static void *driver;
static function *look_up;

static function *find(const char *name, const char *suffix, int version)
{
    char whole[64];
    snprintf(whole, sizeof whole, "%s%s", name, suffix);
    function *found = NULL;
    if (look_up)
        look_up((uint64_t)name, (uint64_t)&found, version, strcmp(suffix, "_ptsz") ? 0 : 2, 0);
    return look_up ? found : dlsym(driver, whole);
}

#ifdef LINKED
#define FIND(name, suffix, version)                                                                \
    ({                                                                                             \
        extern function name##suffix;                                                              \
        name##suffix;                                                                              \
    })
#else
#define FIND(name, suffix, version) find(#name, #suffix, version)
#endif
#define PADDED(f, a, b, c, d, e, ...)                                                              \
    f((uint64_t)(a), (uint64_t)(b), (uint64_t)(c), (uint64_t)(d), e)
#define TRY(name, suffix, version, ...) PADDED(FIND(name, suffix, version), __VA_ARGS__, 0, 0, 0, 0)
#define CU(...) assert(TRY(__VA_ARGS__) == 0)
#define STANDIN(name) ((size_t(*)(size_t))dlsym(driver, "standin_" #name))

static uint64_t a, b;
static const int on_device[8] = {1, 0, 1, 0};
static const int on_host[8] = {1, 0, 2, 0};
static const uint64_t floats = 0x20 | (uint64_t)1 << 32;
static const uint64_t reserved = 0x400000000000;

static void *use_device(int device)
{
    void *context;
    CU(cuDevicePrimaryCtxRetain, , 7000, &context, device);
    CU(cuCtxSetCurrent, , 4000, context);
    return context;
}

/* Each of these allocates twice, and keeps the second. */
#define KIND(name, allocate, release)                                                              \
    APART void name(void)                                                                          \
    {                                                                                              \
        for (int round = 0; round < 2; round++) {                                                  \
            allocate;                                                                              \
            if (!round)                                                                            \
                release;                                                                           \
        }                                                                                          \
    }

KIND(plain, CU(cuMemAlloc, _v2, 3020, &a, 1001), CU(cuMemFree, _v2, 3020, a))
KIND(pitched, CU(cuMemAllocPitch, _v2, 3020, &a, &b, 1000, 10), CU(cuMemFree, _v2, 3020, a))
KIND(managed, CU(cuMemAllocManaged, , 6000, &a, 1003), CU(cuMemFree, _v2, 3020, a))
KIND(ordered, CU(cuMemAllocAsync, , 11020, &a, 1004), CU(cuMemFreeAsync, , 11020, a))
KIND(per_thread, CU(cuMemAllocAsync, _ptsz, 11020, &a, 1005), CU(cuMemFreeAsync, _ptsz, 11020, a))
KIND(from_pool, CU(cuMemAllocFromPoolAsync, , 11020, &a, 1006, 1), CU(cuMemFree, _v2, 3020, a))
KIND(pinned, CU(cuMemAllocHost, _v2, 3020, &a, 1007), CU(cuMemFreeHost, , 2000, a))
KIND(mapped_host, CU(cuMemHostAlloc, , 2020, &a, 1008), CU(cuMemFreeHost, , 2000, a))
KIND(physical, CU(cuMemCreate, , 10020, &a, 1009, on_device), CU(cuMemRelease, , 10020, a))
KIND(physical_host, CU(cuMemCreate, , 10020, &a, 1010, on_host), CU(cuMemRelease, , 10020, a))
KIND(plane, CU(cuArrayCreate, _v2, 3020, &a, ((uint64_t[]){30, 20, floats})),
     CU(cuArrayDestroy, , 2000, a))
KIND(volume, CU(cuArray3DCreate, _v2, 3020, &a, ((uint64_t[]){30, 20, 3, floats, 0})),
     CU(cuArrayDestroy, , 2000, a))
KIND(mipmap, CU(cuMipmappedArrayCreate, , 5000, &a, ((uint64_t[]){32, 16, 0, floats, 0}), 3),
     CU(cuMipmappedArrayDestroy, , 5000, a))

static void kinds(void)
{
    plain(), pitched(), managed(), ordered(), per_thread(), from_pool(), pinned(), mapped_host();
    physical(), physical_host(), plane(), volume(), mipmap();
    STANDIN(capture)(2); /* graph capture on the per-thread stream only */
    CU(cuMemAllocAsync, _ptsz, 11020, &a, MIB);
    CU(cuMemAllocAsync, , 11020, &a, 77);
    assert(TRY(cuMemFree, _v2, 3020, a + 1) == 1 && TRY(cuMemAlloc, _v2, 3020, 0, 5) == 1);
}

static void mappings(void)
{
    for (uint64_t piece = 0; piece < 8; piece++) {
        CU(cuMemCreate, , 10020, &a, MIB << piece / 2, on_device);
        CU(cuMemMap, , 10020, reserved + piece * 8 * MIB, MIB, 0, a);
        if (piece != 1)
            CU(cuMemRelease, , 10020, a);
    }
    CU(cuMemRetainAllocationHandle, , 11000, &a, reserved + 16 * MIB + 5);
    /* Pieces 1 and 2 stay alive through a handle, and pieces 6 and 7 are still mapped. */
    CU(cuMemUnmap, , 10020, reserved, 48 * MIB);
}

static void contexts(void)
{
    void *context;
    for (int way = 0; way < 5; way++) {
        if (way < 2)
            CU(cuCtxCreate, _v2, 3020, &context, 0, 1);
        else
            use_device(1);
        plain(), pinned(), plane(), ordered(), physical();
        if (way == 0)
            CU(cuCtxDestroy, _v2, 4000, context);
        if (way == 1)
            CU(cuCtxDetach, , 2000, context);
        if (way == 2)
            CU(cuDevicePrimaryCtxRelease, , 7000, 1);
        if (way == 3)
            CU(cuDevicePrimaryCtxReset, _v2, 11000, 1);
    }
    CU(cuDevicePrimaryCtxRelease, _v2, 11000, 1); /* another reference remains */
    CU(cuCtxCreate, _v2, 3020, &context, 0, 0);
    CU(cuCtxAttach, , 2000, &context);
    managed();
    CU(cuCtxDetach, , 2000, context);
}

static void *churn(void *seed)
{
    uint64_t held[64] = {0};
    function *allocate = FIND(cuMemAlloc, _v2, 3020), *release = FIND(cuMemFree, _v2, 3020);
    use_device((intptr_t)seed % 2);
    for (unsigned step = 0, state = (intptr_t)seed; step < 50000; step++) {
        uint64_t *block = &held[rand_r(&state) % 64];
        if (*block)
            release(*block, 0, 0, 0, 0), *block = 0;
        else
            allocate((uint64_t)block, 1 + rand_r(&state) % 9999, 0, 0, 0);
    }
    return NULL;
}

static void threads(void)
{
    pthread_t all[6];
    for (intptr_t i = 0; i < 6; i++)
        pthread_create(&all[i], NULL, churn, (void *)i);
    for (int i = 0; i < 6; i++)
        pthread_join(all[i], NULL);
}

APART int fill(size_t size)
{
    int result;
    errno = EDOM;
    while (!(result = TRY(cuMemAlloc, _v2, 3020, &a, size))) /* the hoard */
        ;
    printf("error %d, errno %s\n", result, errno == EDOM ? "kept" : "changed");
    return 3;
}

static void versions(void)
{
    uint32_t narrow[2] = {0};
    CU(cuMemAlloc, , 2000, narrow, 5);
    assert(narrow[0] == 32 && TRY(cuMemAllocManaged, , 14000, 0) == 14);
    CU(cuMemAlloc, _v2, 14000, &a, 1014);
    assert(!find("cuMemFreeAsync", "", 11000) && !find("cuMemAllocFrobnicate", "", 13000));
}

static void open_driver(const char *route)
{
    driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (!strstr(route, "lookup"))
        return;
    const int is_old = *route == 'o';
    look_up = dlsym(driver, is_old ? "cuGetProcAddress" : "cuGetProcAddress_v2");
    assert(!find("", "", 0) && find("cuGetProcAddress", "", 11030));
    look_up = find("cuGetProcAddress", "", is_old ? 11030 : 12000);
}

int main(int argc, char **argv)
{
    const char *scene = argv[2];
    for (int round = 0; round < (strcmp(scene, "reloaded") ? 0 : 9); round++) {
        open_driver(argv[1]);
        use_device(0);
        plain();
        CU(cuMemFree, _v2, 3020, a);
        dlclose(driver);
        malloc(MIB); /* so that the driver is loaded at another address */
    }
    open_driver(argv[1]);
    use_device(0);
    STANDIN(share)(argc > 3 ? atoi(argv[3]) * MIB : 0);
    if (!strcmp(scene, "fill"))
        return fill(10 * MIB);
    if (!strcmp(scene, "oversized"))
        return fill(1000 * MIB);
    (!strcmp(scene, "kinds")      ? kinds
     : !strcmp(scene, "mappings") ? mappings
     : !strcmp(scene, "contexts") ? contexts
     : !strcmp(scene, "threads")  ? threads
     : !strcmp(scene, "versions") ? versions
                                  : plain)();
    printf("%zu %zu %zu\n", STANDIN(used)(0), STANDIN(used)(1), STANDIN(used)(2));
    return 0;
}
