/* PyTorch, through the functions by which c10 reports to its profiler. Each is passed on as it is.
 * The device allocator's mutex is held here. */
#include "probe/devices/entry_map.h"
#include "probe/hooks/foreign.h"
#include "probe/start.h"

#define CPU_NEW "_ZN3c1025ProfiledCPUMemoryReporter3NewEPvm"
#define CPU_DELETE "_ZN3c1025ProfiledCPUMemoryReporter6DeleteEPv"
#define CPU_FAILURE "_ZN3c1025ProfiledCPUMemoryReporter11OutOfMemoryEm"
#define USAGE "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"
#define SIGNED_USAGE "_ZN3c1027reportMemoryUsageToProfilerEPvlllNS_6DeviceE" /* before 2.0 */
#define FAILURE "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE"
#define SIGNED_FAILURE "_ZN3c1027reportOutOfMemoryToProfilerElllNS_6DeviceE"

struct device {
    int8_t type;
    int8_t index;
};

static const struct mw_pool_type tensors = {"torch:", MW_POOL_TENSORS};
static const struct mw_pool_type cuda_caches = {"torch:cuda:", MW_POOL_TORCH};
static const struct mw_pool_type xpu_caches = {"torch:xpu:", MW_POOL_TORCH};

#define CPU_POOL mw_pool_named(&tensors, 0, "cpu")

/* NULL for the CPU, which comes this way only under the profiler. ROCm's builds say CUDA. */
static struct mw_pool *device_pool(struct device device)
{
    enum { CUDA = 1, HIP = 6, XPU = 12 };
    if (device.type != CUDA && device.type != HIP && device.type != XPU)
        return NULL;
    const unsigned number = (unsigned)mw_max(device.index, 0);
    return mw_pool_numbered(device.type == XPU ? &xpu_caches : &cuda_caches, number, number);
}

static void note_usage(struct mw_pool *pool, void *block, int64_t size, size_t reserved,
                       struct mw_origin origin)
{
    mw_pool_set_held(pool, reserved);
    if (size > 0)
        mw_pool_hand_out(
            pool, (struct mw_new_entry){.address = (uintptr_t)block, .size = (size_t)size}, origin);
    else if (size < 0)
        mw_pool_take_back(pool, (uintptr_t)block, origin);
    if (size > 0 && reserved && mw_peek(mw_graph_captures) > 0)
        mw_entry_map_label(&pool->blocks, (uintptr_t)block, MW_GRAPH_LABEL);
}

static void note_failure(struct mw_pool *pool, size_t size, size_t reserved,
                         struct mw_origin origin)
{
    mw_pool_set_held(pool, reserved);
    mw_pool_fail(pool, origin, size, pool->ledger->fill);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): parameter lists cannot be bracketed again */
#define DEFINE_HOOK(name, symbol, parameters, arguments, find_pool, record)                        \
    MW_FOREIGN_HOOK(void, name, parameters, symbol)                                                \
    {                                                                                              \
        __typeof__(name) *real = mw_foreign_find(&name##_foreign, __builtin_return_address(0));    \
        enum mw_mode outer;                                                                        \
        if (mw_hook_enter_nested(&outer)) {                                                        \
            struct mw_pool *pool = find_pool;                                                      \
            if (pool)                                                                              \
                record;                                                                            \
            mw_hook_switch(outer);                                                                 \
        }                                                                                          \
        if (real)                                                                                  \
            real arguments;                                                                        \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

#define DEFINE_DEVICE_HOOKS(name, usage, failure)                                                  \
    DEFINE_HOOK(name##_usage, usage,                                                               \
                (void *block, int64_t size, size_t live, size_t reserved, struct device device),   \
                (block, size, live, reserved, device), device_pool(device),                        \
                note_usage(pool, block, size, reserved, MW_ORIGIN))                                \
    DEFINE_HOOK(name##_failure, failure,                                                           \
                (size_t size, size_t live, size_t reserved, struct device device),                 \
                (size, live, reserved, device), device_pool(device),                               \
                note_failure(pool, size, reserved, MW_ORIGIN))

/* clang-format off */
DEFINE_DEVICE_HOOKS(mw_torch, USAGE, FAILURE)
DEFINE_DEVICE_HOOKS(mw_old_torch, SIGNED_USAGE, SIGNED_FAILURE)

DEFINE_HOOK(mw_torch_cpu_new, CPU_NEW, (void *self, void *block, size_t size), (self, block, size),
            CPU_POOL, note_usage(pool, block, (int64_t)size, 0, MW_ORIGIN))
DEFINE_HOOK(mw_torch_cpu_delete, CPU_DELETE, (void *self, void *block), (self, block),
            CPU_POOL, mw_pool_take_back(pool, (uintptr_t)block, MW_ORIGIN))
DEFINE_HOOK(mw_torch_cpu_failure, CPU_FAILURE, (void *self, size_t size), (self, size),
            CPU_POOL, note_failure(pool, size, 0, MW_ORIGIN))
/* clang-format on */
