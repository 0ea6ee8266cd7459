#include "probe/check/misuse.h"

#include "probe/check/state.h"
#include "probe/core/index.h"
#include "probe/core/lock.h"
#include "probe/core/phases.h"

enum { MOST_MISUSES = 10000 };

static MW_PER_IMAGE struct {
    uint32_t lock;
    struct mw_table table;
    struct mw_index index;
} misuses;

bool mw_misuses_reset(void)
{
    return mw_index_init(&misuses.index, 16);
}

const char *mw_allocator_name(enum mw_allocator allocator)
{
#define OPERATORS(by, name)                                                                        \
    [by] = (name), [by##_NOTHROW] = name "RKSt9nothrow_t",                                         \
    [by##_ALIGNED] = name "St11align_val_t",                                                       \
    [by##_ALIGNED_NOTHROW] = name "St11align_val_tRKSt9nothrow_t"
    static const char *const names[MW_ALLOCATOR_COUNT] = {[MW_BY_MALLOC] = "malloc",
                                                          [MW_BY_CALLOC] = "calloc",
                                                          [MW_BY_REALLOC] = "realloc",
                                                          [MW_BY_MEMALIGN] = "memalign",
                                                          [MW_BY_POSIX_MEMALIGN] = "posix_memalign",
                                                          [MW_BY_ALIGNED_ALLOC] = "aligned_alloc",
                                                          [MW_BY_VALLOC] = "valloc",
                                                          [MW_BY_UNKNOWN] = "malloc",
                                                          OPERATORS(MW_BY_NEW, "_Znwm"),
                                                          OPERATORS(MW_BY_NEW_ARRAY, "_Znam")};
    return names[allocator % MW_ALLOCATOR_COUNT];
}

MW_NOINLINE void mw_misuse_note(enum mw_misuse_kind kind, const char *function, uint32_t site,
                                uintptr_t address, uint64_t length,
                                const struct mw_known_block *block)
{
    /* The stack of a write that is found later is not known, so its block tells it from others. */
    const uint32_t stack_site = kind == MW_STRAY_WRITE ? block->site : site;
    const uint32_t telling_site =
        stack_site < mw_acquire(mw_site_table.count) ? mw_original_site(stack_site) : stack_site;
    const uint64_t key = mw_mix(((uint64_t)telling_site << 8 | kind) << 8 | block->place) | 1;
    struct mw_ledger_misuse record = {
        .kind = kind,
        .place = block->place,
        .site = site,
        .allocation_site = mw_is_in_block(block) ? block->site : MW_NO_SITE,
        .free_site = block->place == MW_IN_FREED_BLOCK ? block->free_site : MW_NO_SITE,
        .times = 1,
        .address = address,
        .length = length,
        .offset = (int64_t)(address - block->start),
        .block_size = block->size};
    stpncpy(record.function, function ?: "", sizeof record.function - 1);
    stpncpy(record.allocator, mw_allocator_name(block->allocator), sizeof record.allocator - 1);
    if (!mw_lock(&misuses.lock, MW_LOCK_MISUSES))
        return;
    const uint64_t known = mw_index_get(&misuses.index, key);
    if (known)
        ((struct mw_ledger_misuse *)mw_table_at(&misuses.table, (uint32_t)known - 1, sizeof record))
            ->times++;
    else if (misuses.table.count == MOST_MISUSES ||
             !mw_table_append(&misuses.table, MW_SECTION_MISUSES, &record, sizeof record) ||
             !mw_index_put(&misuses.index, key, misuses.table.count))
        mw_checker.ledger->unlisted_errors++;
    mw_unlock(&misuses.lock);
}
