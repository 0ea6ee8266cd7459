/* Address space is cut into regions of 64 KiB, each with a lock and a small hash table of the
 * blocks that start in it. So lookups have the heap's own locality, threads with separate arenas
 * share no cache line, and a resize is small. A block costs 12 to 25 bytes there.
 *
 * Once a region has many blocks, it gets a grid (ledger/tables.h). A block's spot follows from its
 * address, so there is no search. No other live block has that spot, so there is no lock either. */
#include "probe/heap/blocks.h"

#include "arch/arch.h"
#include "probe/core/lock.h"
#include "probe/core/memory.h"
#include "probe/heap/buckets.h"

enum { ROOT_BITS = MW_ADDRESS_BITS - MW_LEAF_BITS - MW_REGION_BITS };

/* A grid is no larger than the buckets for MANY_BLOCKS. The first 4 MiB of grids are made sooner.
 */
enum { MANY_BLOCKS = 336, EARLY_GRIDS = 512, BLOCKS_FOR_EARLY_GRID = 84 };

static struct mw_region_table **root;
static bool allows_grids;
static uint32_t grid_count;

bool mw_blocks_reset(bool is_libc_malloc, struct mw_ledger_tables *ret)
{
    allows_grids = is_libc_malloc;
    grid_count = 0;
    root = mw_memory_take(sizeof(struct mw_region_table *) << ROOT_BITS);
    *ret = (struct mw_ledger_tables){(uintptr_t)root, 1 << ROOT_BITS, mw_large_blocks_address()};
    return root;
}

MW_INLINE bool has_region(uintptr_t address)
{
    return !(address & ~((UINT64_C(1) << MW_ADDRESS_BITS) - 8));
}

MW_INLINE struct mw_region_table **leaf_link(uintptr_t address)
{
    return &root[address >> (MW_REGION_BITS + MW_LEAF_BITS)];
}

MW_INLINE struct mw_region_table *region_in(struct mw_region_table *leaf, uintptr_t address)
{
    return &leaf[address >> MW_REGION_BITS & ((1 << MW_LEAF_BITS) - 1)];
}

static MW_NOINLINE struct mw_region_table *create_leaf(struct mw_region_table **link)
{
    const size_t size = sizeof(struct mw_region_table) << MW_LEAF_BITS;
    struct mw_region_table *leaf = mw_memory_take(size);
    struct mw_region_table *other = NULL;
    /* This publishes the zeroed leaf, or acquires the one that won. */
    if (!leaf || mw_compare_swap(*link, other, leaf))
        return leaf;
    mw_memory_give_back(leaf, size);
    return other;
}

/* For an address that has_region. It is NULL if no block was ever near. */
MW_INLINE struct mw_region_table *find_region(uintptr_t address)
{
    struct mw_region_table *leaf = mw_acquire(*leaf_link(address));
    return mw_likely(leaf) ? region_in(leaf, address) : NULL;
}

MW_INLINE bool may_have_spot(uintptr_t address)
{
    return !(address & ~((UINT64_C(1) << MW_ADDRESS_BITS) - MW_SPOT_SPAN / 2));
}

MW_INLINE uint32_t *spot_in(union mw_spot *grid, uintptr_t address)
{
    return &grid[address / MW_SPOT_SPAN % MW_SPOTS].word;
}

/* NULL if the address has none. */
MW_INLINE uint32_t *find_spot(uintptr_t address)
{
    struct mw_region_table *region =
        mw_likely(may_have_spot(address)) ? find_region(address) : NULL;
    union mw_spot *grid = mw_likely(region) ? mw_acquire(region->grid) : NULL;
    return mw_likely(grid) ? spot_in(grid, address) : NULL;
}

MW_INLINE unsigned half_of(uintptr_t address)
{
    return 1 + address / (MW_SPOT_SPAN / 2) % 2;
}

MW_INLINE bool fits_spot(uint64_t size, uint32_t site)
{
    return size < MW_IN_BUCKETS && site < MW_SPOT_SITES;
}

/* A spot belongs to the block's owner. It is filled after malloc and emptied before free, so the
 * program and the allocator order all its uses. */
MW_INLINE void fill_spot(uint32_t *spot, uintptr_t address, uint64_t size, uint32_t site)
{
    const union mw_spot filled = {
        .size = size & MW_IN_BUCKETS, .half = half_of(address) & 3, .site = site % MW_SPOT_SITES};
    mw_poke(*spot, filled.word);
}

/* Empties the spot if it is that of a block at `address`. */
MW_INLINE struct mw_block take_from_spot(uint32_t *spot, uintptr_t address)
{
    const union mw_spot was = {mw_peek(*spot)};
    if (mw_unlikely(was.half != half_of(address)))
        return (struct mw_block){0};
    mw_poke(*spot, 0);
    return (struct mw_block){was.size, was.site, was.size != MW_IN_BUCKETS};
}

/* With the region's lock held. */
MW_INLINE struct mw_block place(struct mw_region_table *region, uintptr_t address,
                                struct mw_block block)
{
    if (!region->grid || !may_have_spot(address) || mw_heap_number_of(block.site))
        return mw_buckets_put(region, address, (uint16_t)block.size, block.site);
    uint32_t *spot = spot_in(region->grid, address);
    const struct mw_block in_spot = take_from_spot(spot, address);
    const bool is_free = !mw_peek(*spot);
    const bool fits = is_free && fits_spot(block.size, block.site);
    const struct mw_block in_buckets =
        fits ? mw_buckets_take(region, address)
             : mw_buckets_put(region, address, (uint16_t)block.size, block.site);
    if (is_free)
        fill_spot(spot, address, fits ? block.size : MW_IN_BUCKETS, block.site);
    return in_spot.found ? in_spot : in_buckets;
}

static void copy_block(uintptr_t start, struct mw_block block, void *region)
{
    place(region, start, block);
}

/* The grid is filled before it is published, since other threads then use it without the lock. The
 * old buckets stay until then, since memwhy may stop the thread and read them. */
static MW_NOINLINE void add_grid(struct mw_region_table *region)
{
    struct mw_region_table copy = {mw_memory_take(MW_SPOTS * sizeof *copy.grid)};
    if (!copy.grid)
        return;
    __atomic_fetch_add(&grid_count, 1, __ATOMIC_RELAXED);
    mw_buckets_visit(region, 0, copy_block, &copy);
    mw_publish(region->grid, copy.grid);
    mw_buckets_replace(region, &copy);
}

MW_INLINE bool wants_grid(const struct mw_region_table *region, uint32_t site)
{
    return !region->grid && allows_grids && site < MW_SPOT_SITES &&
           region->count >=
               (mw_peek(grid_count) < EARLY_GRIDS ? BLOCKS_FOR_EARLY_GRID : MANY_BLOCKS);
}

static MW_NOINLINE __attribute__((flatten)) struct mw_block
put_with_lock(uintptr_t address, uint64_t size, uint32_t site)
{
    if (mw_unlikely(size >= MW_LARGE_BLOCK || !has_region(address)))
        return mw_large_blocks_put(address, size, site);
    struct mw_region_table *leaf =
        mw_acquire(*leaf_link(address)) ?: create_leaf(leaf_link(address));
    struct mw_region_table *region = leaf ? region_in(leaf, address) : NULL;
    if (!region || !mw_lock(&region->lock, MW_LOCK_BLOCKS))
        return (struct mw_block){0};
    if (mw_unlikely(wants_grid(region, site)))
        add_grid(region);
    const struct mw_block stale = place(region, address, (struct mw_block){size, site});
    mw_unlock(&region->lock);
    return stale;
}

struct mw_block mw_blocks_put(uintptr_t address, uint64_t size, uint32_t site)
{
    uint32_t *spot = mw_likely(fits_spot(size, site)) ? find_spot(address) : NULL;
    if (mw_unlikely(!spot || mw_peek(*spot)))
        return put_with_lock(address, size, site);
    fill_spot(spot, address, size, site);
    return (struct mw_block){0};
}

static MW_NOINLINE __attribute__((flatten)) struct mw_block take_with_lock(uintptr_t address)
{
    struct mw_region_table *region = mw_likely(has_region(address)) ? find_region(address) : NULL;
    struct mw_block block = {0};
    if (mw_likely(region) && mw_lock(&region->lock, MW_LOCK_BLOCKS)) {
        if (region->grid && may_have_spot(address)) /* it may have got one just now */
            block = take_from_spot(spot_in(region->grid, address), address);
        if (!block.found)
            block = mw_buckets_take(region, address);
        mw_unlock(&region->lock);
    }
    return mw_likely(block.found) ? block : mw_large_blocks_take(address);
}

struct mw_block mw_blocks_take(uintptr_t address)
{
    uint32_t *spot = find_spot(address);
    const struct mw_block block =
        mw_likely(spot) ? take_from_spot(spot, address) : (struct mw_block){0};
    return mw_likely(block.found) ? block : take_with_lock(address);
}

void mw_blocks_prefetch(uintptr_t address)
{
    __builtin_prefetch(find_spot(address), 1);
}

MW_INLINE void visit_spot(const union mw_spot *grid, size_t number, uintptr_t base,
                          mw_block_visitor *visit, void *context)
{
    const union mw_spot spot = {mw_peek(grid[number].word)};
    if (mw_spot_has_block(spot))
        visit(base + mw_spot_offset(number, spot), (struct mw_block){spot.size, spot.site, true},
              context);
}

struct nearest {
    uintptr_t address;
    uintptr_t start;
    struct mw_block block;
};

static void keep_if_nearer(uintptr_t start, struct mw_block block, void *context)
{
    struct nearest *nearest = context;
    if (start <= nearest->address && start >= nearest->start)
        *nearest = (struct nearest){nearest->address, start, block};
}

static void search_region(uintptr_t base, struct nearest *nearest)
{
    struct mw_region_table *region = has_region(base) ? find_region(base) : NULL;
    if (!region || !mw_lock(&region->lock, MW_LOCK_BLOCKS))
        return;
    for (size_t number = mw_min((nearest->address - base) / MW_SPOT_SPAN + 1, MW_SPOTS);
         region->grid && number && !nearest->block.found; number--)
        visit_spot(region->grid, number - 1, base, keep_if_nearer, nearest);
    /* Most addresses are a block's start, and most blocks are in their own bucket. */
    if (nearest->address - base < MW_REGION_SIZE)
        mw_buckets_visit_home(region, nearest->address, keep_if_nearer, nearest);
    if (nearest->start != nearest->address)
        mw_buckets_visit(region, base, keep_if_nearer, nearest);
    mw_unlock(&region->lock);
}

struct mw_block mw_blocks_at_or_below(uintptr_t address, uintptr_t *start_ret)
{
    struct nearest nearest = {address};
    const uintptr_t base = address & -(uintptr_t)MW_REGION_SIZE;
    search_region(base, &nearest);
    if (!nearest.block.found && address - base < 2 * MW_LARGE_BLOCK)
        search_region(base - MW_REGION_SIZE, &nearest);
    *start_ret = nearest.start;
    return nearest.block;
}

static size_t count_in(const struct mw_region_table *region)
{
    size_t count = region->count;
    for (size_t number = 0; region->grid && number < MW_SPOTS; number++)
        count += mw_spot_has_block(region->grid[number]);
    return count;
}

size_t mw_blocks_count_small(void)
{
    size_t count = 0;
    for (uintptr_t high = 0; high < 1 << ROOT_BITS; high++)
        for (uintptr_t low = 0; root[high] && low < 1 << MW_LEAF_BITS; low++)
            count += count_in(&root[high][low]);
    return count;
}

/* One region's blocks, laid out by their offsets, which sorts them. */
static struct {
    uint64_t has_block[MW_REGION_SIZE / 8 / 64];
    uint16_t sizes[MW_REGION_SIZE / 8];
    uint32_t sites[MW_REGION_SIZE / 8];
} sorted;

static void lay_out(uintptr_t offset, struct mw_block block, void *context MW_UNUSED)
{
    sorted.has_block[offset / 8 / 64] |= UINT64_C(1) << offset / 8 % 64;
    sorted.sizes[offset / 8] = (uint16_t)block.size;
    sorted.sites[offset / 8] = block.site;
}

static void visit_in_order(const struct mw_region_table *region, uintptr_t base,
                           mw_block_visitor *visit, void *context)
{
    mw_buckets_visit(region, 0, lay_out, NULL);
    for (size_t number = 0; region->grid && number < MW_SPOTS; number++)
        visit_spot(region->grid, number, 0, lay_out, NULL);
    for (size_t word = 0; word < mw_countof(sorted.has_block); word++) {
        for (uint64_t bits = sorted.has_block[word]; bits; bits &= bits - 1) {
            const size_t at = word * 64 + (size_t)__builtin_ctzl(bits);
            visit(base + at * 8, (struct mw_block){sorted.sizes[at], sorted.sites[at], true},
                  context);
        }
        sorted.has_block[word] = 0;
    }
}

void mw_blocks_visit_small(mw_block_visitor *visit, void *context)
{
    for (uintptr_t high = 0; high < 1 << ROOT_BITS; high++)
        for (uintptr_t low = 0; root[high] && low < 1 << MW_LEAF_BITS; low++)
            if (root[high][low].count || root[high][low].grid)
                visit_in_order(&root[high][low], (high << MW_LEAF_BITS | low) << MW_REGION_BITS,
                               visit, context);
}
