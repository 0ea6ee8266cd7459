/* The memory of cuMemCreate. It lives until every handle is released and every mapping is gone, in
 * either order, and a released handle's value may be used again meanwhile. */
#include "probe/core/lock.h"
#include "probe/core/memory.h"
#include "probe/core/ranges.h"
#include "probe/devices/cuda/record.h"

struct memory {
    struct mw_pool *pool;
    struct mw_ledger_entry *entry;
    uint64_t users;
};

/* A handle or a mapping. */
struct user {
    struct mw_range range;
    struct memory *memory;
    struct mw_ledger_entry *mapping;
    uint64_t references;
};

static MW_PER_IMAGE struct physical {
    uint32_t lock;
    struct mw_range *handles;
    struct mw_range *mappings;
} physical;

static struct user *user_at(struct mw_range *root, uintptr_t address)
{
    struct mw_range *range = mw_ranges_above(root, address);
    return range && range->start <= address ? (struct user *)range : NULL;
}

static void remove_user(struct mw_range **root, struct user *user)
{
    struct memory *memory = user->memory;
    mw_ranges_remove(root, &user->range);
    if (user->mapping)
        mw_entry_close(memory->pool, user->mapping);
    mw_memory_give_back(user, sizeof *user);
    if (--memory->users)
        return;
    mw_entry_close(memory->pool, memory->entry);
    mw_memory_give_back(memory, sizeof *memory);
}

static void remove_users(struct mw_range **root, uintptr_t start, uintptr_t end, uint64_t stamp)
{
    struct mw_range *range;
    while (start < end && (range = mw_ranges_above(*root, start)) && range->start < end) {
        start = range->end;
        if (range->stamp < stamp)
            remove_user(root, (struct user *)range);
    }
}

static struct user *add_user(struct mw_range **root, uintptr_t start, size_t size,
                             struct memory *memory)
{
    struct user *user = start + size > start ? mw_memory_take(sizeof *user) : NULL;
    if (!user)
        return NULL;
    memory->users++;
    remove_users(root, start, start + size, MW_ANY_STAMP);
    *user = (struct user){{start, start + size, mw_entry_stamp()}, memory, .references = 1};
    mw_ranges_insert(root, &user->range);
    return user;
}

void mw_cuda_created(const struct mw_call *call, CUresult result,
                     const CUmemGenericAllocationHandle *handle, size_t size,
                     const struct mw_cuda_placement *where)
{
    if (result && result != MW_CUDA_OUT_OF_MEMORY)
        return;
    const CUdevice device = where->location == MW_CUDA_ON_DEVICE ? where->device : MW_CUDA_HOST;
    struct mw_new_entry entry = {MW_ENTRY_HANDLE, result ? 0 : *handle, size};
    struct mw_pool *pool = mw_cuda_charge(call, result, device, &entry);
    struct memory *memory = pool ? mw_memory_take(sizeof *memory) : NULL;
    if (!memory || !mw_lock(&physical.lock, MW_LOCK_CUDA_MEMORY))
        return;
    *memory = (struct memory){pool, mw_entry_open(pool, entry)};
    if (!memory->entry || !add_user(&physical.handles, entry.address, 1, memory))
        mw_memory_give_back(memory, sizeof *memory);
    mw_unlock(&physical.lock);
    mw_cuda_watch(call, pool, device);
}

void mw_cuda_released(const struct mw_call *call, CUmemGenericAllocationHandle handle)
{
    if (!mw_lock(&physical.lock, MW_LOCK_CUDA_MEMORY))
        return;
    struct user *user = user_at(physical.handles, handle);
    if (user && user->range.stamp < call->stamp && !--user->references)
        remove_user(&physical.handles, user);
    mw_unlock(&physical.lock);
}

void mw_cuda_retained(const CUmemGenericAllocationHandle *handle, uintptr_t address)
{
    if (!mw_lock(&physical.lock, MW_LOCK_CUDA_MEMORY))
        return;
    const struct user *mapping = user_at(physical.mappings, address);
    struct user *user = user_at(physical.handles, *handle);
    if (mapping && user && user->memory == mapping->memory)
        user->references++;
    else if (mapping)
        add_user(&physical.handles, *handle, 1, mapping->memory);
    mw_unlock(&physical.lock);
}

/* A handle that is not known was imported, and its memory is another process's. */
void mw_cuda_mapped(CUdeviceptr start, size_t size, CUmemGenericAllocationHandle handle)
{
    if (!mw_lock(&physical.lock, MW_LOCK_CUDA_MEMORY))
        return;
    const struct user *known = user_at(physical.handles, handle);
    struct user *user = known ? add_user(&physical.mappings, start, size, known->memory) : NULL;
    if (user)
        user->mapping =
            mw_entry_open(user->memory->pool, (struct mw_new_entry){MW_ENTRY_MAPPING, start, size});
    mw_unlock(&physical.lock);
}

void mw_cuda_unmapped(const struct mw_call *call, CUdeviceptr start, size_t size)
{
    if (!mw_lock(&physical.lock, MW_LOCK_CUDA_MEMORY))
        return;
    remove_users(&physical.mappings, start, start + size, call->stamp);
    mw_unlock(&physical.lock);
    mw_pools_lose_range(start, size, call->stamp);
}
