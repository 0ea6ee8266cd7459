/* CUDA's driver API. A static runtime imports none of it: it finds cuGetProcAddress with dlsym,
 * and all the rest with that. */
#include <string.h>

#include "probe/devices/cuda/record.h"

static void mw_cuda_looked_up(const struct mw_call *call, CUresult result, const char *name,
                              void **found, int version, uint64_t flags);

#define DEFINE(name, suffix, version, stream, parameters, arguments, record)                       \
    MW_WRAP(CUresult, name##suffix##stream, parameters, arguments)                                 \
    {                                                                                              \
        MW_FORWARD(name##suffix##stream, arguments, MW_CUDA_NOT_FOUND, record);                    \
    }

MW_CUDA_WRAPPED(DEFINE)

#define AS_VARIANT(name, suffix, version, stream, ...)                                             \
    {#name, version, sizeof #stream > 1, &name##suffix##stream##_wrapped},

/* Of one name, the later variants come later. */
static const struct variant {
    const char *name;
    int version;
    bool is_per_thread;
    struct mw_wrapped *wrapped;
} variants[] = {MW_CUDA_WRAPPED(AS_VARIANT)};

static bool has_known_signature(const struct mw_call *call, const char *name, const void *found,
                                uint64_t flags)
{
    void *known = NULL;
    __typeof__(cuGetProcAddress_v2) *look_up = call->real; /* the other ignores the last argument */
    return look_up(name, &known, MW_CUDA_NEWEST, flags, NULL) == 0 && known == found;
}

static void mw_cuda_looked_up(const struct mw_call *call, CUresult result, const char *name,
                              void **found, int version, uint64_t flags)
{
    if (result || !name || !found || !*found)
        return;
    struct mw_wrapped *wrapped = NULL;
    for (const struct variant *known = variants; known < variants + mw_countof(variants); known++)
        if (known->version <= version &&
            (!known->is_per_thread || flags & MW_CUDA_PER_THREAD_FLAG) &&
            !strcmp(known->name, name))
            wrapped = known->wrapped;
    if (wrapped && (version <= MW_CUDA_NEWEST || has_known_signature(call, name, *found, flags)))
        *found = mw_wrapped_stand_in(wrapped, *found);
}
