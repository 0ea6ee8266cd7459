/* Counts references to contexts, since a context's end frees all of its memory. */
#include "probe/core/lock.h"
#include "probe/core/memory.h"
#include "probe/devices/cuda/record.h"

/* A context without a record has only its creator's reference. */
struct context {
    CUcontext handle;
    CUdevice primary_of;
    uint32_t references;
    struct context *next;
};

static MW_PER_IMAGE struct contexts {
    uint32_t lock;
    struct context *first;
} contexts;

/* By its device if it is a primary one, and otherwise by its handle. */
static struct context **find(CUcontext handle, CUdevice primary_of)
{
    struct context **link = &contexts.first;
    while (*link && (primary_of == MW_CUDA_NOT_PRIMARY ? (*link)->handle != handle
                                                       : (*link)->primary_of != primary_of))
        link = &(*link)->next;
    return link;
}

void mw_cuda_context_retained(CUcontext handle, CUdevice primary_of)
{
    if (!mw_lock(&contexts.lock, MW_LOCK_CUDA_CONTEXTS))
        return;
    struct context **link = find(handle, primary_of);
    if (!*link && (*link = mw_memory_take(sizeof **link)))
        **link = (struct context){handle, primary_of, primary_of == MW_CUDA_NOT_PRIMARY};
    if (*link) {
        (*link)->handle = handle;
        (*link)->references++;
    }
    mw_unlock(&contexts.lock);
}

/* Returns the context as it is with up to `count` references fewer. */
static struct context drop_references(CUcontext handle, CUdevice primary_of, uint32_t count)
{
    struct context after = {handle, primary_of};
    if (!mw_lock(&contexts.lock, MW_LOCK_CUDA_CONTEXTS))
        return after;
    struct context **link = find(handle, primary_of);
    struct context *context = *link;
    if (context) {
        context->references -= mw_min(context->references, count);
        after = *context;
    }
    if (context && !context->references && context->primary_of == MW_CUDA_NOT_PRIMARY) {
        *link = context->next;
        mw_memory_give_back(context, sizeof *context);
    }
    mw_unlock(&contexts.lock);
    return after;
}

/* The runtime retains a primary context through undocumented calls, so ask the driver. */
void mw_cuda_context_released(const struct mw_call *call, CUcontext handle, CUdevice primary_of)
{
    const struct context context = drop_references(handle, primary_of, 1);
    unsigned flags;
    int is_active = false;
    if (context.primary_of == MW_CUDA_NOT_PRIMARY ||
        !mw_call_ask(call, cuDevicePrimaryCtxGetState, context.primary_of, &flags, &is_active))
        is_active = context.references > 0;
    if (!is_active)
        mw_cuda_free_all(call, context.handle);
}

/* Resetting a primary context frees its memory, but leaves its references. */
void mw_cuda_context_ended(const struct mw_call *call, CUcontext handle, CUdevice primary_of)
{
    const uint32_t count = primary_of == MW_CUDA_NOT_PRIMARY ? UINT32_MAX : 0;
    mw_cuda_free_all(call, drop_references(handle, primary_of, count).handle);
}
