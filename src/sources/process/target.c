#include "sources/process/target.h"

#include <assert.h>
#include <fcntl.h>

#include "base/file.h"
#include "base/procfs.h"
#include "base/text.h"
#include "sources/process/task.h"

enum { FEW_PAGES = 64, MANY_PAGES = 2048, READ_AHEAD = 16, STATES_AT_ONCE = 256 };

/* Its pages are of the smallest size. Neighbouring pages have neighbouring slots, so that one read
 * can fill several. */
struct mw_page_cache {
    size_t mask;
    uint64_t addresses[MANY_PAGES]; /* 0 for none */
    char pages[][MW_SMALLEST_PAGE];
};

/* A stretch of /proc/PID/pagemap. */
struct mw_page_states {
    int fd;
    uint64_t first_page;
    size_t count;
    uint64_t entries[STATES_AT_ONCE];
};

void mw_target_deinit(struct mw_target *target)
{
    if (target->states)
        mw_close_at(&target->states->fd);
    free(target->states);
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

/* "7f00-7f10 rw-p 00000000 08:01 1234   name" */
void mw_target_list_mappings(struct mw_target *target, uint32_t tid)
{
    mw_autobuffer file = mw_task_file(tid, "maps");
    char *rest = file.bytes;
    target->mappings.count = 0;
    for (char *at; (at = strsep(&rest, "\n")) && strlen(at) > strlen("0-0 rw-p");) {
        struct mw_mapping *mapping = mw_vec_push(&target->mappings, {strtoull(at, &at, 16)});
        mapping->end = strtoull(at + 1, &at, 16);
        mapping->is_writable = at[2] == 'w';
        mapping->is_shared = at[4] == 's';
        mapping->offset = strtoull(at + 5, &at, 16);
        mapping->inode = strtoull(strchrnul(at + 1, ' '), &at, 10);
        mapping->path = mw_mapped_path(target, at + strspn(at, " "));
    }
    mw_autobuffer auxv = mw_task_file(tid, "auxv");
    mw_target_read_auxiliary(target, mw_cursor_over(auxv.bytes, auxv.size));
}

void mw_target_read_auxiliary(struct mw_target *target, struct mw_cursor values)
{
    const uint64_t size = mw_auxiliary_value(values, AT_PAGESZ);
    const bool is_possible =
        size >= MW_SMALLEST_PAGE && size <= MW_LARGEST_PAGE && !(size & (size - 1));
    target->page_size = is_possible ? size : mw_page_size();
    target->program_address = mw_auxiliary_value(values, AT_ENTRY);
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

/* The longer a reader has gone from page to page, the further it is likely to go. */
static size_t count_cached_before(const struct mw_page_cache *cache, uint64_t start)
{
    size_t count = 0;
    for (uint64_t page = start - MW_SMALLEST_PAGE;
         count < READ_AHEAD && cache->addresses[page / MW_SMALLEST_PAGE & cache->mask] == page;
         page -= MW_SMALLEST_PAGE)
        count++;
    return count;
}

static MW_NOINLINE const char *load_page(struct mw_target *target, uint64_t start)
{
    if (!target->cache) {
        const size_t count = target->reads_much ? MANY_PAGES : FEW_PAGES;
        target->cache = mw_zalloc(1, sizeof *target->cache + count * MW_SMALLEST_PAGE);
        target->cache->mask = count - 1;
    }
    struct mw_page_cache *cache = target->cache;
    const size_t slot = start / MW_SMALLEST_PAGE & cache->mask;
    /* Only anonymous memory is read ahead: reading a file's pages makes them resident. */
    const struct mw_mapping *mapping = mw_target_mapping(target, start);
    const size_t ahead = target->reads_much && mapping && mw_is_anonymous(mapping)
                             ? count_cached_before(cache, start)
                             : 0;
    const size_t wanted = mw_min(ahead ?: 1, cache->mask + 1 - slot);
    const size_t got = fetch(target, start, cache->pages[slot], wanted * MW_SMALLEST_PAGE);
    for (size_t at = 0; at < got; at += MW_SMALLEST_PAGE)
        cache->addresses[slot + at / MW_SMALLEST_PAGE] =
            got - at >= MW_SMALLEST_PAGE ? start + at : 0;
    return got >= MW_SMALLEST_PAGE ? cache->pages[slot] : NULL;
}

static inline const char *page_at(struct mw_target *target, uint64_t start)
{
    const struct mw_page_cache *cache = target->cache;
    const size_t slot = cache ? start / MW_SMALLEST_PAGE & cache->mask : 0;
    if (!start)
        return NULL;
    return cache && cache->addresses[slot] == start ? cache->pages[slot] : load_page(target, start);
}

bool mw_target_read(struct mw_target *target, uint64_t address, void *ret, size_t size)
{
    const uint64_t depth = address - target->stack_start;
    if (target->stack && depth < target->stack->size && size <= target->stack->size - depth) {
        memcpy(ret, target->stack->bytes + depth, size);
        return true;
    }
    for (size_t done = 0, part; done < size; done += part) {
        const size_t offset = (address + done) % MW_SMALLEST_PAGE;
        const char *page = page_at(target, address + done - offset);
        if (!page) {
            memset(ret, 0, size);
            return false;
        }
        part = mw_min(size - done, MW_SMALLEST_PAGE - offset);
        memcpy((char *)ret + done, page + offset, part);
    }
    return true;
}

uint64_t mw_target_uint(void *target, uintptr_t address, size_t size)
{
    uint64_t value = 0;
    assert(size <= sizeof value);
    const size_t offset = address % MW_SMALLEST_PAGE;
    if (size != sizeof value || offset > MW_SMALLEST_PAGE - size ||
        ((struct mw_target *)target)->stack) {
        mw_target_read(target, address, &value, size);
        return value;
    }
    const char *page = page_at(target, address - offset);
    if (page)
        memcpy(&value, page + offset, sizeof value);
    return value;
}

void mw_target_copy(struct mw_target *target, uint64_t address, size_t most, struct mw_buffer *ret)
{
    const struct mw_mapping *mapping = mw_target_mapping(target, address);
    most = mapping ? mw_min(most, mapping->end - address) : 0;
    mw_buffer_resize(ret, 0);
    mw_buffer_resize(ret, fetch(target, address, mw_buffer_reserve(ret, most), most));
}

bool mw_target_may_have_written(struct mw_target *target, uint64_t address)
{
    enum { IS_OF_FILE = 61, IS_SWAPPED = 62, IS_PRESENT = 63 };
    if (!target->folder)
        return true;
    if (!target->states) {
        mw_autofree char *path = mw_format("%s/pagemap", target->folder);
        target->states = mw_zalloc(1, sizeof *target->states);
        target->states->fd = open(path, O_RDONLY | O_CLOEXEC);
    }
    struct mw_page_states *states = target->states;
    const uint64_t page = address / target->page_size;
    if (page - states->first_page >= states->count) {
        const ssize_t got = pread(states->fd, states->entries, sizeof states->entries,
                                  (off_t)(page * sizeof *states->entries));
        states->first_page = page;
        states->count = (size_t)mw_max(got, 0) / sizeof *states->entries;
    }
    const uint64_t state = states->entries[page - states->first_page];
    return !states->count ||
           ((state >> IS_PRESENT || state >> IS_SWAPPED & 1) && !(state >> IS_OF_FILE & 1));
}

void mw_target_refresh(struct mw_target *target)
{
    if (target->states)
        target->states->count = 0;
    if (target->cache)
        memset(target->cache->addresses, 0, (target->cache->mask + 1) * sizeof(uint64_t));
}
