#include "sources/process/target.h"

#include <assert.h>

#include "base/text.h"
#include "sources/process/arch.h"

enum { CACHED_PAGES = 64 };

struct mw_page_cache {
    uint64_t addresses[CACHED_PAGES]; /* 0 for none */
    char pages[CACHED_PAGES][MW_PAGE_SIZE];
};

void mw_target_deinit(struct mw_target *target)
{
    mw_vec_each (module, &target->modules)
        free(*module);
    mw_vec_deinit(&target->modules);
    mw_vec_deinit(&target->mappings);
    free(target->cache);
    free(target->folder);
}

const char *mw_mapped_path(struct mw_target *target, const char *listed)
{
    const size_t mark = mw_ends_with(listed, " (deleted)") ? strlen(" (deleted)") : 0;
    return mw_intern_bytes(&target->evidence->stacks, listed, strlen(listed) - mark);
}

static int around(const void *address, const void *item)
{
    const struct mw_mapping *mapping = item;
    return *(const uint64_t *)address < mapping->start ? -1
                                                       : *(const uint64_t *)address >= mapping->end;
}

struct mw_mapping *mw_target_mapping(const struct mw_target *target, uint64_t address)
{
    return target->mappings.count
               ? bsearch(&address, target->mappings.items, target->mappings.count,
                         sizeof *target->mappings.items, around)
               : NULL;
}

/* Refuses device mappings, because reading a device's registers can have side effects. */
static size_t fetch(struct mw_target *target, uint64_t address, void *ret, size_t most)
{
    const struct mw_mapping *mapping = mw_target_mapping(target, address);
    if (!mapping ||
        (mapping->path &&
         (mw_starts_with(mapping->path, "/dev/") || mw_starts_with(mapping->path, "/sys/")) &&
         !mw_matches_any(mapping->path, MW_PATTERNS("/dev/shm/*", "/dev/zero*"))))
        return 0;
    return target->fetch(target, address, ret, mw_min(most, mapping->end - address));
}

static const char *page_at(struct mw_target *target, uint64_t start)
{
    struct mw_page_cache *cache = target->cache = target->cache ?: mw_zalloc(1, sizeof *cache);
    const size_t slot = mw_mix(start) % CACHED_PAGES;
    if (cache->addresses[slot] != start)
        cache->addresses[slot] =
            fetch(target, start, cache->pages[slot], MW_PAGE_SIZE) == MW_PAGE_SIZE ? start : 0;
    return start && cache->addresses[slot] ? cache->pages[slot] : NULL;
}

bool mw_target_read(struct mw_target *target, uint64_t address, void *ret, size_t size)
{
    const uint64_t depth = address - target->stack_start;
    if (target->stack && depth < target->stack->size && size <= target->stack->size - depth) {
        memcpy(ret, target->stack->bytes + depth, size);
        return true;
    }
    for (size_t done = 0, part; done < size; done += part) {
        const size_t offset = (address + done) % MW_PAGE_SIZE;
        const char *page = page_at(target, address + done - offset);
        if (!page) {
            memset(ret, 0, size);
            return false;
        }
        part = mw_min(size - done, MW_PAGE_SIZE - offset);
        memcpy((char *)ret + done, page + offset, part);
    }
    return true;
}

uint64_t mw_target_uint(void *target, uintptr_t address, size_t size)
{
    uint64_t value = 0;
    assert(size <= sizeof value);
    mw_target_read(target, address, &value, size);
    return value;
}

void mw_target_copy(struct mw_target *target, uint64_t address, size_t most, struct mw_buffer *ret)
{
    const struct mw_mapping *mapping = mw_target_mapping(target, address);
    most = mapping ? mw_min(most, mapping->end - address) : 0;
    mw_buffer_resize(ret, 0);
    mw_buffer_resize(ret, fetch(target, address, mw_buffer_reserve(ret, most), most));
}

void mw_target_refresh(struct mw_target *target)
{
    if (target->cache)
        memset(target->cache->addresses, 0, sizeof target->cache->addresses);
}
