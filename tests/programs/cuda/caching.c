/* Does to the stand-in and to the real libc10 what PyTorch's caching allocator does: it takes
 * segments from the driver, and reports each block in them. The argument is the request that fails,
 * in MiB; with a second one, every other block has been freed by then. */
#include <stdint.h>
#include <stdlib.h>

#define MIB ((size_t)1 << 20)

struct device {
    int8_t type, index;
};

void report(uint64_t, int64_t, size_t, size_t,
            struct device) __asm__("_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE");
void report_failure(int64_t, size_t, size_t,
                    struct device) __asm__("_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE");
int cuDevicePrimaryCtxRetain(void **, int), cuCtxSetCurrent(void *);
int cuMemAlloc_v2(uint64_t *, size_t);

int main(int argc, char **argv)
{
    const struct device gpu = {1, 1};
    void *context;
    cuDevicePrimaryCtxRetain(&context, gpu.index);
    cuCtxSetCurrent(context);
    uint64_t segments[12], other;
    size_t live = 0, reserved = 0;
    cuMemAlloc_v2(&other, 4 * MIB);
    for (int i = 0; i < 12 * 4; i++) {
        if (i % 4 == 0)
            cuMemAlloc_v2(&segments[i / 4], 20 * MIB), reserved += 20 * MIB;
        report(segments[i / 4] + i % 4 * 5 * MIB, 5 * MIB, live += 5 * MIB, reserved, gpu);
    }
    /* A negative size reports a free. */
    for (int i = 0; argc > 2 && i < 12 * 4; i += 2)
        report(segments[i / 4] + i % 4 * 5 * MIB, -5 * MIB, live -= 5 * MIB, reserved, gpu);
    if (cuMemAlloc_v2(&other, atoi(argv[1]) * MIB))
        report_failure(atoi(argv[1]) * MIB, live, reserved, gpu);
    return 1;
}
