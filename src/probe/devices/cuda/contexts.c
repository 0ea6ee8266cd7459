/* When a context ends, and its memory with it. */
#include "probe/core/lock.h"
#include "probe/core/memory.h"
#include "probe/devices/cuda/record.h"

enum { NOT_PRIMARY = -1 };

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
    while (*link && (primary_of == NOT_PRIMARY ? (*link)->handle != handle
                                               : (*link)->primary_of != primary_of))
        link = &(*link)->next;
    return link;
}

static void add_reference(CUcontext handle, CUdevice primary_of)
{
    if (!mw_lock(&contexts.lock, MW_LOCK_CUDA_CONTEXTS))
        return;
    struct context **link = find(handle, primary_of);
    if (!*link && (*link = mw_memory_take(sizeof **link)))
        **link = (struct context){handle, primary_of, primary_of == NOT_PRIMARY};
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
    if (context && !context->references && context->primary_of == NOT_PRIMARY) {
        *link = context->next;
        mw_memory_give_back(context, sizeof *context);
    }
    mw_unlock(&contexts.lock);
    return after;
}

/* The runtime has ways to a primary context that are not documented, so the driver knows best. */
static void free_if_ended(const struct mw_call *call, struct context context)
{
    unsigned flags;
    int is_active = false;
    if (context.primary_of == NOT_PRIMARY ||
        !mw_call_ask(call, cuDevicePrimaryCtxGetState, context.primary_of, &flags, &is_active))
        is_active = context.references > 0;
    if (!is_active)
        mw_cuda_free_all(call, context.handle);
}

void mw_cuda_attached(CUresult result, const CUcontext *context)
{
    if (!result)
        add_reference(*context, NOT_PRIMARY);
}

void mw_cuda_detached(const struct mw_call *call, CUresult result, CUcontext context)
{
    if (!result)
        free_if_ended(call, drop_references(context, NOT_PRIMARY, 1));
}

void mw_cuda_destroyed(const struct mw_call *call, CUresult result, CUcontext context)
{
    if (!result)
        mw_cuda_free_all(call, drop_references(context, NOT_PRIMARY, UINT32_MAX).handle);
}

void mw_cuda_primary_retained(CUresult result, const CUcontext *context, CUdevice device)
{
    if (!result)
        add_reference(*context, device);
}

void mw_cuda_primary_released(const struct mw_call *call, CUresult result, CUdevice device)
{
    if (!result)
        free_if_ended(call, drop_references(NULL, device, 1));
}

void mw_cuda_primary_reset(const struct mw_call *call, CUresult result, CUdevice device)
{
    if (!result)
        mw_cuda_free_all(call, drop_references(NULL, device, 0).handle);
}
