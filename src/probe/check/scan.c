#include "probe/check/scan.h"

#include "probe/check/guard.h"
#include "probe/check/heap.h"
#include "probe/check/roots.h"
#include "probe/check/state.h"
#include "probe/core/launch.h"
#include "probe/core/memory.h"
#include "probe/core/phases.h"
#include "probe/core/sys.h"

/* A block's state is one of the ledger's kinds, and starts as the first. */
enum { KIND = 3, IS_PENDING = 4, ALLOCATOR_SHIFT = 4 };
_Static_assert(MW_DEFINITELY_LOST == 0, "a new block's state is zero");

struct search {
    struct mw_live_blocks live;
    struct mw_memory_map memory;
    uint32_t pending; /* a stack through `next`, so that no list is too long; 0 ends it */
    bool is_sure;     /* only start pointers have led to the words being read */
    const struct mw_area *leader; /* in the second pass, the lost block being followed */
    bool leads_onward; /* a pointer has been read that may lead to a block after the leader */

    /* Pointers wait here to be looked up together, since each lookup misses the cache. */
    uintptr_t waiting[MW_FOUND_AT_ONCE];
    bool was_sure[MW_FOUND_AT_ONCE];
    size_t waiting_count;
};

static bool is_virtual_table(const struct mw_memory_map *memory, uintptr_t address)
{
    enum { MOST_ENTRIES = 20, LEAST_FUNCTIONS = 2 };
    const struct mw_area *map =
        address > MW_SMALLEST_PAGE && address % 8 == 0 ? mw_memory_map_map(memory, address) : NULL;
    if (!map || !(map->traits & MW_IS_FILE))
        return false;
    const uintptr_t end = mw_min(address + MOST_ENTRIES * 8, map->start + map->size);
    unsigned functions = 0;
    for (; address < end && functions < LEAST_FUNCTIONS && mw_sys_readable(address); address += 8) {
        const uintptr_t entry = *(const uintptr_t *)address;
        const struct mw_area *code = mw_memory_map_map(memory, entry);
        if (entry && (!code || (~code->traits & (MW_IS_FILE | MW_IS_CODE))))
            return false;
        functions += entry != 0;
    }
    return functions == LEAST_FUNCTIONS;
}

/* Layouts in which the only pointer to a block is meant to lead into its middle. */
static bool counts_as_start(const struct mw_memory_map *memory, const struct mw_area *block,
                            uintptr_t pointer)
{
    const uintptr_t offset = pointer - block->start;
    const uint64_t *words = (const uint64_t *)block->start;
    const uint64_t size = block->size;
    if (offset % 8 || !mw_memory_map_map(memory, block->start) ||
        !mw_memory_map_map(memory, pointer))
        return false;
    const bool is_old_string = offset == 24 && size == 25 + words[1] && words[0] <= words[1];
    const bool has_length_or_count = offset == 8 && words[0] && (size - 8) % words[0] == 0;
    return is_old_string || has_length_or_count ||
           (offset + 8 <= size && is_virtual_table(memory, words[0]) &&
            is_virtual_table(memory, words[offset / 8]));
}

static void set_kind(struct mw_area *block, enum mw_ledger_leak_kind kind)
{
    block->state = (uint8_t)((block->state & ~KIND) | (int)kind);
}

static void promote(struct search *search, struct mw_area *block, enum mw_ledger_leak_kind kind)
{
    set_kind(block, kind);
    if (block->state & IS_PENDING)
        return;
    __builtin_prefetch((const void *)block->start);
    block->state |= IS_PENDING;
    block->next = search->pending;
    search->pending = (uint32_t)(block - search->live.blocks.items) + 1;
}

static void reach(struct search *search, struct mw_area *block, uintptr_t pointer, bool is_sure)
{
    const bool is_unreached = (block->state & KIND) == MW_DEFINITELY_LOST;
    if (is_sure && (pointer == block->start || counts_as_start(&search->memory, block, pointer)))
        promote(search, block, MW_STILL_REACHABLE);
    else if (is_unreached && search->leader && block < search->leader)
        set_kind(block, MW_INDIRECTLY_LOST); /* it was followed as a leader */
    else if (is_unreached)
        promote(search, block, search->leader ? MW_INDIRECTLY_LOST : MW_POSSIBLY_LOST);
}

static void look_up_waiting(struct search *search)
{
    struct mw_area *blocks[MW_FOUND_AT_ONCE];
    mw_live_blocks_find(&search->live, search->waiting, search->waiting_count, blocks);
    for (size_t i = 0; i < search->waiting_count; i++)
        if (blocks[i] && (blocks[i]->state & KIND) != MW_STILL_REACHABLE)
            reach(search, blocks[i], search->waiting[i], search->was_sure[i]);
    search->waiting_count = 0;
}

static void follow_words(const uintptr_t *word, const uintptr_t *end, void *context)
{
    struct search *search = context;
    const struct mw_area *leader = search->leader;
    for (; word < end; word++) {
        const uintptr_t pointer = *word;
        if (mw_likely(!mw_live_blocks_span(&search->live, pointer)) ||
            (leader && pointer - leader->start < leader->size))
            continue;
        search->leads_onward |= leader && pointer > leader->start;
        search->waiting[search->waiting_count] = pointer;
        search->was_sure[search->waiting_count] = search->is_sure;
        if (++search->waiting_count == MW_FOUND_AT_ONCE)
            look_up_waiting(search);
    }
}

static void follow_block(struct search *search, const struct mw_area *block)
{
    search->is_sure = (block->state & KIND) == MW_STILL_REACHABLE;
    mw_memory_map_visit(&search->memory, block->start, block->start + block->size, follow_words,
                        search);
}

static void follow_pending(struct search *search)
{
    struct mw_area *const blocks = search->live.blocks.items;
    while (search->pending || search->waiting_count) {
        if (!search->pending) {
            look_up_waiting(search);
            continue;
        }
        struct mw_area *block = &blocks[search->pending - 1];
        search->pending = block->next;
        block->state = (uint8_t)(block->state & ~IS_PENDING);
        follow_block(search, block);
    }
}

static void check_blocks(const struct search *search)
{
    const struct mw_areas *blocks = &search->live.blocks;
    for (struct mw_area *block = blocks->items; block < blocks->items + blocks->count; block++) {
        if (mw_heap_number_of(block->site)) /* it has no red zone */
            continue;
        struct mw_known_block known = {block->start, block->size, block->site,
                                       .place = MW_IN_LIVE_BLOCK};
        const uintptr_t last = block->start + block->size +
                               (mw_is_guarded(block->start) ? 0 : mw_zone_size(block->size)) - 1;
        /* A library that goes round us may have freed it. */
        if (!mw_checker.ledger->has_bypass &&
            mw_memory_map_map(&search->memory, block->start - 8) &&
            mw_memory_map_map(&search->memory, last))
            mw_check_zones(&known, MW_NO_SITE);
        block->state = (uint8_t)(block->state | known.allocator << ALLOCATOR_SHIFT);
    }
}

static bool write_records(const struct mw_areas *blocks)
{
    struct sum {
        uint64_t bytes;
        uint32_t blocks;
        uint8_t allocator;
    } *sums = mw_memory_take((size_t)mw_site_table.count * (KIND + 1) * sizeof *sums);
    if (!sums)
        return false;
    for (const struct mw_area *block = blocks->items; block < blocks->items + blocks->count;
         block++) {
        struct sum *sum = &sums[(size_t)mw_original_site(mw_untagged(block->site)) * (KIND + 1) +
                                (block->state & KIND)];
        *sum = (struct sum){sum->bytes + block->size, sum->blocks + 1,
                            (uint8_t)(block->state >> ALLOCATOR_SHIFT)};
    }
    struct mw_table table = {0};
    for (size_t at = 0; at < (size_t)mw_site_table.count * (KIND + 1); at++) {
        if (!sums[at].blocks)
            continue;
        struct mw_ledger_leak record = {(uint32_t)(at / (KIND + 1)), at & KIND, sums[at].bytes,
                                        sums[at].blocks};
        stpncpy(record.allocator, mw_allocator_name(sums[at].allocator),
                sizeof record.allocator - 1);
        if (!mw_table_append(&table, MW_SECTION_LEAKS, &record, sizeof record))
            return false;
    }
    return true;
}

static void classify(struct search *search, const struct mw_stopped_thread *threads)
{
    search->is_sure = true;
    for (const struct mw_stopped_thread *thread = threads; thread; thread = thread->next)
        follow_words(thread->at.registers, thread->at.registers + thread->at.register_count,
                     search);
    mw_memory_map_visit_roots(&search->memory, &search->live, follow_words, search);
    follow_pending(search);

    /* Of a lost cycle, the first member stands for the rest. */
    const struct mw_areas *blocks = &search->live.blocks;
    for (search->leader = blocks->items; search->leader < blocks->items + blocks->count;
         search->leader++) {
        if ((search->leader->state & KIND) != MW_DEFINITELY_LOST)
            continue;
        search->leads_onward = false;
        follow_block(search, search->leader);
        /* Pointers to earlier blocks can wait: they do not decide which block leads next. */
        if (search->leads_onward)
            follow_pending(search);
    }
    look_up_waiting(search);
}

bool mw_scan(const struct mw_stopped_thread *threads, bool for_leaks)
{
    static struct search search;
    search = (struct search){0};
    if (!mw_live_blocks_collect(&search.live))
        return false;
    const bool has_atlas = mw_memory_map_init(&search.memory, threads);
    const bool is_wanted = has_atlas && for_leaks && !mw_probe_has_option(MW_SKIP_LEAK_CHECK);
    if (is_wanted)
        classify(&search, threads);
    if (has_atlas) /* afterwards, since an error takes memory that is in no hole */
        check_blocks(&search);
    mw_memory_map_deinit(&search.memory);
    return is_wanted && write_records(&search.live.blocks);
}
