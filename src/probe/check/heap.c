#include "probe/check/heap.h"

#include <errno.h>
#include <sys/mman.h>

#include "base/glibc.h"
#include "probe/check/guard.h"
#include "probe/check/lookup.h"
#include "probe/check/quarantine.h"
#include "probe/check/state.h"
#include "probe/core/sys.h"
#include "probe/heap/heap.h"
#include "probe/unwind/modules.h"

/* A smaller block always moves, so that a stale pointer to it shows. */
enum { LEAST_RESIZED_IN_PLACE = MW_LARGE_BLOCK };

enum { USUAL_SIZE = 64 };

MW_INLINE uint32_t site_of(struct mw_origin origin)
{
    const struct mw_heap_call call = mw_heap_begin(SIZE_MAX, origin);
    mw_hook_switch(MW_IN_PROBE);
    return mw_heap_site(call, SIZE_MAX);
}

static size_t with_zone(size_t size)
{
    return size > SIZE_MAX - MW_LARGEST_ZONE ? SIZE_MAX : size + mw_zone_size(size);
}

static void *take_from_allocator(struct mw_request request, size_t size)
{
    if (request.allocator == MW_BY_CALLOC)
        return mw_real.calloc(size, 1);
    return request.alignment ? mw_real.memalign(request.alignment, size) : mw_real.malloc(size);
}

static void record(char *block, struct mw_request request, uint32_t site)
{
    /* SIZE_MAX is how programs ask for a failure on purpose, and what an overflowed product gives.
     */
    if (mw_unlikely(request.size > PTRDIFF_MAX) && request.size != SIZE_MAX)
        mw_misuse_note(MW_NEGATIVE_SIZE, mw_allocator_name(request.allocator), site, 0,
                       request.size, &(struct mw_known_block){.place = MW_ELSEWHERE});
    if (block && request.size >= MW_LARGE_BLOCK)
        mw_lookup_add_large((uintptr_t)block, request.size, site);
    mw_heap_record_at(site, block, block || !request.is_retried ? request.size : 0,
                      request.is_resize);
}

/* Zeroes a new block, since stale pointers would hide leaks. Fresh pages stay untouched. */
MW_INLINE void zero(char *block, size_t from, size_t size, bool is_fresh)
{
    const uintptr_t start = (uintptr_t)block + from;
    const uintptr_t end = (uintptr_t)block + size;
    if (!is_fresh && size - from <= MW_MOST_POISON) {
        mw_fill_written(block + from, 0, size - from);
    } else if (!is_fresh || from) {
        const uintptr_t first = mw_min(mw_round_up(start, mw_page_size()), end);
        const uintptr_t last = mw_max(end & -mw_page_size(), first);
        memset((void *)start, 0, first - start);
        memset((void *)last, 0, end - last);
        if (mw_syscall(madvise, first, last - first, MADV_DONTNEED) != 0)
            mw_fill_written((char *)first, 0, last - first);
    }
}

static void clear(char *block, size_t from, size_t size)
{
    zero(block, from, size,
         size >= MW_LARGE_BLOCK && mw_real.is_libc_malloc && mw_word_at(block - 8) & MW_IS_MMAPPED);
}

void mw_check_clear(uintptr_t start, size_t size)
{
    zero((char *)start, 0, size, false);
}

MW_INLINE void *allocate(struct mw_request request, uint32_t site)
{
    char *block = mw_unlikely(mw_checker.guards)
                      ? mw_guard_allocate(request.size, request.alignment, site, request.allocator)
                      : NULL;
    if (mw_likely(!block)) {
        mw_hook_switch(MW_IN_ALLOCATOR);
        block = take_from_allocator(request, with_zone(request.size));
        mw_hook_switch(MW_IN_PROBE);
        if (block && request.allocator != MW_BY_CALLOC)
            clear(block, 0, request.size);
        if (block)
            mw_zone_fill(block + request.size, mw_zone_size(request.size), request.allocator);
    }
    record(block, request, site);
    return block;
}

void *mw_checked_allocate(struct mw_request request, struct mw_origin origin)
{
    if (!mw_hook_enter()) {
        if (mw_local.mode != MW_IN_ALLOCATOR || mw_real.is_libc_malloc)
            mw_poke(mw_checker.heap_is_root, true);
        return take_from_allocator(request, request.size);
    }
    void *block = allocate(request, site_of(origin));
    mw_hook_leave();
    return block;
}

static bool has_sound_header(const struct mw_known_block *block)
{
    enum { MOST_SLACK = 128 };
    const uint64_t header = mw_word_at((const char *)block->start - 8);
    return header / 8 * 8 - with_zone(block->size) < (header & MW_IS_MMAPPED ? MW_GIB : MOST_SLACK);
}

bool mw_check_zones(struct mw_known_block *block, uint32_t site)
{
    if (mw_unlikely(mw_guard_find(block->start, block))) {
        mw_guard_check(block, site);
        return true;
    }
    const char *zone = (const char *)block->start + block->size;
    const size_t size = mw_zone_size(block->size);
    block->allocator = (uint8_t)mw_zone_allocator(zone, size);
    const size_t change =
        mw_first_change(zone, size, MW_ZONE_PATTERN | (uint64_t)block->allocator << 56);
    if (mw_unlikely(change < size))
        mw_misuse_note(MW_STRAY_WRITE, NULL, site, (uintptr_t)zone + change, 0, block);
    if (mw_real.is_libc_malloc && mw_unlikely(!has_sound_header(block))) {
        mw_misuse_note(MW_STRAY_WRITE, NULL, site, block->start - 1, 0, block);
        return false;
    }
    return block->allocator != MW_BY_UNKNOWN;
}

/* The fourth letter of an operator's symbol gives its form: _Znw and _Zdl, or _Zna and _Zda. */
static bool goes_with(enum mw_allocator allocator, const char *releaser)
{
    const char *name = mw_allocator_name(allocator);
    if (*name != '_' || *releaser != '_')
        return allocator == MW_BY_UNKNOWN || (*name != '_' && *releaser != '_');
    return (name[3] == 'a') == (releaser[3] == 'a');
}

/* Whether this may be a block that was never recorded. If not, the bad free is recorded. */
static MW_NOINLINE bool may_be_untracked(uintptr_t address, const char *function, uint32_t site)
{
    const bool may_be = (mw_peek(mw_checker.heap_is_root) || !mw_real.is_libc_malloc) &&
                        address % 8 == 0 && !mw_is_guarded(address);
    const bool is_poison =
        may_be && mw_sys_readable(address) && mw_word_at((void *)address) == MW_POISON_WORD;
    struct mw_known_block block;
    struct mw_object object;
    /* Searching the quarantine is slow, and a forked child frees many untracked blocks. */
    if (may_be && !is_poison && !mw_is_on_own_stack(address) && mw_sys_readable(address) &&
        !mw_lookup_live(address, &block) &&
        (!mw_real.is_libc_malloc || mw_real.program_defines_malloc ||
         !mw_modules_find(address, &object)))
        return true;
    block = mw_lookup_any(address);
    if (block.place == MW_IN_LIVE_BLOCK && block.start == address)
        return true; /* a parent's */
    if (is_poison && block.place == MW_ELSEWHERE && mw_header->forked && mw_real.is_libc_malloc &&
        !mw_checker.has_bypass) {
        mw_misuse_note(MW_DOUBLE_FREE, function, site, address, 0, &block); /* by the parent */
        return false;
    }
    if (may_be &&
        (block.place == MW_ELSEWHERE || (block.place == MW_IN_FREED_BLOCK && block.is_gone) ||
         (block.place == MW_IN_LIVE_BLOCK && mw_checker.has_bypass))) /* which may be stale */
        return true;
    mw_misuse_note(block.place == MW_IN_FREED_BLOCK && block.start == address ? MW_DOUBLE_FREE
                                                                              : MW_INVALID_FREE,
                   function, site, address, 0, &block);
    return false;
}

/* Takes it out of the tables, but not yet out of the counters. */
MW_INLINE struct mw_block take(uintptr_t start)
{
    const struct mw_block block = mw_blocks_take(start);
    if (mw_unlikely(block.size >= MW_LARGE_BLOCK)) {
        mw_heap_count_mapped((void *)start, -(int64_t)block.size);
        mw_lookup_remove_large(start);
    }
    return block;
}

/* An allocator that is also malloc takes a block back by either name. */
static bool forget_librarys_block(uintptr_t start)
{
    const struct mw_block block =
        mw_real.is_libc_malloc ? (struct mw_block){0} : mw_heap_take((void *)(start | 1));
    mw_heap_subtract(block);
    return block.found;
}

bool mw_check_forget(uintptr_t start)
{
    const struct mw_block block = mw_real.is_libc_malloc ? (struct mw_block){0} : take(start);
    mw_heap_subtract(block);
    return block.found;
}

void mw_check_protected(uintptr_t start)
{
    struct mw_known_block block;
    if (!mw_peek(mw_checker.protects_blocks) && mw_lookup_live(start, &block))
        mw_poke(mw_checker.protects_blocks, true);
}

/* Returns whether the allocator may have it back. */
MW_INLINE bool examine(struct mw_known_block *block, const char *function, uint32_t site)
{
    if (mw_unlikely(mw_peek(mw_checker.protects_blocks)) && block->size >= mw_page_size()) {
        const uintptr_t first = mw_round_up(block->start, mw_page_size());
        mw_syscall(mprotect, first, (block->start + block->size - first) & -mw_page_size(),
                   PROT_READ | PROT_WRITE);
    }
    const bool is_sound = mw_check_zones(block, site);
    if (mw_unlikely(!goes_with(block->allocator, function)))
        mw_misuse_note(MW_MISMATCHED_FREE, function, site, block->start, 0, block);
    block->place = MW_IN_FREED_BLOCK;
    block->free_site = site;
    return is_sound;
}

MW_INLINE void retire(struct mw_known_block *block, bool is_sound)
{
    block->is_gone |= !is_sound;
    if (mw_unlikely(mw_is_guarded(block->start)))
        mw_guard_release(block->start, block->free_site);
    else
        mw_quarantine_add(block);
}

static void free_untracked(void *address, uint32_t site)
{
    if (mw_is_guarded((uintptr_t)address)) {
        mw_guard_release((uintptr_t)address, site);
        return;
    }
    /* An inherited block waits too, so that a second free shows. Its size is known only roughly. */
    const size_t room = mw_real.is_libc_malloc && mw_header->forked && !mw_checker.has_bypass
                            ? mw_real.malloc_usable_size(address)
                            : 0;
    if (room && room < mw_page_size()) {
        mw_quarantine_add(&(struct mw_known_block){(uintptr_t)address, room - mw_zone_size(room),
                                                   MW_NO_SITE, site, MW_BY_UNKNOWN,
                                                   MW_IN_FREED_BLOCK});
        return;
    }
    mw_hook_switch(MW_IN_ALLOCATOR);
    mw_real.free(address);
    mw_hook_switch(MW_IN_PROBE);
}

void mw_checked_free(void *address, const char *function, struct mw_origin origin)
{
    if (!address)
        return;
    const bool from_loader = mw_origin_pc(origin) - mw_real.loader_start < mw_real.loader_size;
    if (mw_unlikely(from_loader))
        mw_foreign_loader_frees(address);
    if (!mw_hook_enter()) {
        /* From a signal handler the tables cannot be changed, so the block has to stay. */
        if (mw_local.mode != MW_IN_PROBE && !mw_is_guarded((uintptr_t)address))
            mw_real.free(address);
        return;
    }
    if (mw_unlikely(from_loader))
        mw_rules_loader_frees(address);
    /* The loads go on during the walk. The red zone's place is known only after the first. */
    mw_blocks_prefetch((uintptr_t)address);
    mw_prefetch_block((uintptr_t)address, USUAL_SIZE);
    const uint32_t site = site_of(origin);
    const struct mw_block found = take((uintptr_t)address);
    mw_prefetch_block((uintptr_t)address, found.size);
    struct mw_known_block block = {(uintptr_t)address, found.size, found.site,
                                   .place = MW_IN_LIVE_BLOCK};
    mw_heap_subtract(found);
    if (mw_likely(found.found))
        retire(&block, examine(&block, function, site));
    else if (forget_librarys_block(block.start) || may_be_untracked(block.start, function, site))
        free_untracked(address, site);
    mw_hook_leave();
}

static size_t size_of_untracked(void *block)
{
    struct mw_known_block guarded;
    return mw_guard_find((uintptr_t)block, &guarded) ? guarded.size
                                                     : mw_real.malloc_usable_size(block);
}

static void *reallocate_unchecked(void *old, size_t size)
{
    mw_poke(mw_checker.heap_is_root, true);
    if (mw_local.mode != MW_IN_PROBE && !mw_is_guarded((uintptr_t)old))
        return mw_real.realloc(old, size);
    void *block = mw_real.malloc(size);
    return block ? memmove(block, old, mw_min(size, size_of_untracked(old))) : NULL;
}

static void *resize(struct mw_known_block *old, struct mw_request request, uint32_t site)
{
    char *const start = (char *)old->start;
    memset(start + old->size, 0, mw_zone_size(old->size));
    mw_hook_switch(MW_IN_ALLOCATOR);
    char *block = mw_real.realloc(start, with_zone(request.size));
    mw_hook_switch(MW_IN_PROBE);
    if (block && request.size > old->size)
        clear(block, old->size, request.size);
    if (block)
        mw_zone_fill(block + request.size, mw_zone_size(request.size), request.allocator);
    else
        mw_zone_fill(start + old->size, mw_zone_size(old->size), old->allocator);
    old->is_gone = true;
    if (block && block != start)
        mw_quarantine_add(old);
    record(block, request, site);
    return block;
}

static void *reallocate_known(struct mw_known_block *old, struct mw_request request, uint32_t site)
{
    const bool is_sound = examine(old, "realloc", site);
    const bool moves = !is_sound || mw_min(old->size, request.size) < LEAST_RESIZED_IN_PLACE ||
                       mw_is_guarded(old->start);
    request.is_resize = mw_is_same_site(site, old->site);
    mw_heap_subtract((struct mw_block){old->size, old->site, true});
    void *block = moves ? allocate(request, site) : resize(old, request, site);
    if (!block) {
        mw_heap_restore((void *)old->start, old->size, old->site);
        if (old->size >= MW_LARGE_BLOCK)
            mw_lookup_add_large(old->start, old->size, old->site);
    } else if (moves) {
        memmove(block, (void *)old->start, mw_min(old->size, request.size));
        retire(old, is_sound);
    }
    return block;
}

void *mw_checked_reallocate(void *old, size_t size, struct mw_origin origin)
{
    const struct mw_request request = {size, .allocator = MW_BY_REALLOC};
    if (!old)
        return mw_checked_allocate(request, origin);
    if (!size) {
        mw_checked_free(old, "realloc", origin);
        return NULL;
    }
    if (!mw_hook_enter())
        return reallocate_unchecked(old, size);
    const uint32_t site = site_of(origin);
    const struct mw_block found = take((uintptr_t)old);
    void *block = NULL;
    if (mw_likely(found.found)) {
        block = reallocate_known(&(struct mw_known_block){(uintptr_t)old, found.size, found.site,
                                                          .place = MW_IN_LIVE_BLOCK},
                                 request, site);
    } else if (!forget_librarys_block((uintptr_t)old) &&
               !may_be_untracked((uintptr_t)old, "realloc", site)) {
        errno = ENOMEM;
    } else if ((block = allocate(request, site))) {
        memmove(block, old, mw_min(size, size_of_untracked(old)));
        free_untracked(old, site);
    }
    mw_hook_leave();
    return block;
}

/* Gives the requested size: a program may use all of it, and must not reach the red zone. */
size_t mw_checked_size(void *block)
{
    struct mw_known_block known = {0};
    mw_probe_init();
    if (block && mw_hook_enter_if_recording()) {
        known.start = mw_lookup_live((uintptr_t)block, &known) ? known.start : 0;
        mw_hook_leave();
    }
    return block && known.start == (uintptr_t)block ? known.size : size_of_untracked(block);
}

void mw_check_break_raised(uintptr_t caller)
{
    if (caller < mw_checker.allocator.start || caller >= mw_checker.allocator.end)
        mw_poke(mw_checker.heap_is_root, true);
}
