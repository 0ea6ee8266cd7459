#include "probe/unwind/walker.h"

#include <pthread.h>
#include <sys/auxv.h>

#include "probe/core/memory.h"
#include "probe/core/sys.h"

enum { FIRST_CAPACITY = 32 };

uint64_t mw_depth_weights[MW_MAX_DEPTH + 1];

static size_t arrays_size(uint32_t capacity)
{
    return 2 * (size_t)capacity * (sizeof(struct mw_walk_frame) + sizeof(struct mw_fp_use));
}

bool mw_walker_resize(struct mw_walker *walker, uint32_t capacity)
{
    struct mw_walk_frame *frames = mw_memory_take(arrays_size(capacity));
    if (!frames)
        return false;
    mw_memory_give_back(walker->stack, arrays_size(walker->capacity));
    walker->stack = frames;
    walker->fresh = frames + capacity;
    walker->fp_uses = (struct mw_fp_use *)(walker->fresh + capacity);
    walker->fresh_fp_uses = walker->fp_uses + capacity;
    walker->capacity = capacity;
    walker->reusable = 0;
    /* Every thread writes the same weights, and uses only those that it has seen here. */
    for (uint32_t depth = 0; depth < capacity; depth++)
        if (!mw_peek(mw_depth_weights[depth]))
            mw_poke(mw_depth_weights[depth], mw_mix(mw_mix(depth + 1)));
    return true;
}

struct mw_walker *mw_walker_create(void)
{
    struct mw_walker *walker = mw_memory_take(sizeof *walker);
    return walker && mw_walker_resize(walker, FIRST_CAPACITY) ? walker : NULL;
}

/* pthread_getattr_np would allocate and lock. But glibc puts a thread's descriptor at the top of
 * its stack, and the kernel puts the random bytes of AT_RANDOM near the top of the first one. */
void mw_walker_adopt(struct mw_walker *walker)
{
    static uintptr_t first_descriptor; /* a forked child's only thread need not be that one */
    const uintptr_t descriptor = (uintptr_t)pthread_self();
    if (!mw_peek(first_descriptor) && mw_syscall(gettid) == mw_syscall(getpid))
        mw_poke(first_descriptor, descriptor);
    const uintptr_t top =
        descriptor == mw_peek(first_descriptor) ? getauxval(AT_RANDOM) : descriptor;
    walker->stack_low = walker->stack_high = top & -sizeof(uintptr_t);
    walker->stack_floor = 0;
    walker->reusable = 0;
}
