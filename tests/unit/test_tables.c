/* The probe's tables, each against a plain array that does the same. */
#include "support.h"

#include <signal.h>

#include "probe/core/index.h"
#include "probe/core/memory.h"
#include "probe/core/ranges.h"
#include "probe/heap/blocks.h"
#include "probe/heap/buckets.h"

enum { SLOTS = 30000 };

static void exercise_blocks(uintptr_t base, uintptr_t stride, uint64_t least_size, uint64_t sizes)
{
    static struct mw_block model[SLOTS];
    for (int step = 0; step < 10 * SLOTS; step++) {
        uint64_t slot = step < 9 * SLOTS ? random_below(SLOTS) : (uint64_t)step % SLOTS;
        bool filling = step / (3 * SLOTS) % 2 == 0; /* so that tables grow and shrink */
        struct mw_block next = {0};
        if (step < 9 * SLOTS && random_below(20) < (filling ? 19 : 1))
            next = (struct mw_block){least_size + random_below(sizes), (uint32_t)step * 4, true};
        uintptr_t address = base + slot * stride;
        struct mw_block was =
            next.found ? mw_blocks_put(address, next.size, next.site) : mw_blocks_take(address);
        assert_int_equal(was.found, model[slot].found);
        assert_true(!was.found || (was.size == model[slot].size && was.site == model[slot].site));
        model[slot] = next;
    }
}

TEST(blocks_are_remembered)
{
    assert_true(mw_blocks_reset(false, &(struct mw_ledger_tables){0}));
    exercise_blocks(0x10000, 8, 0, 9);
    exercise_blocks(0x7f0000000010, 48, 0, 48);
    exercise_blocks(0x7ffff000, 1024, 1, 16383);
    exercise_blocks(0x100000000010, MW_MIB, 16384, UINT64_C(1) << 40);
    exercise_blocks(0x20001, 2, 0, 2);             /* not aligned */
    exercise_blocks(UINT64_C(1) << 55, 16, 0, 16); /* five-level paging */
}

TEST(blocks_are_remembered_in_grids)
{
    assert_true(mw_blocks_reset(true, &(struct mw_ledger_tables){0}));
    exercise_blocks(0x10010, 32, 0, 25);
    exercise_blocks(0x7f0000000010, 48, 0, 1200); /* some are too large for a spot */
    exercise_blocks(0x7ffff000, 272, 1000, 50);
}

static void expect_next(uintptr_t start, struct mw_block block, void *context)
{
    uintptr_t *next = context;
    assert_int_equal(start, *next);
    assert_int_equal(block.site, start / 16);
    *next += (block.size + 8 + 15) / 16 * 16;
}

TEST(blocks_in_grids_and_in_buckets_are_found_in_order)
{
    enum { FIRST = 0x10010, COUNT = 5000 };
    assert_true(mw_blocks_reset(true, &(struct mw_ledger_tables){0}));
    uintptr_t end = FIRST;
    for (int number = 0; number < COUNT; number++) {
        const uint64_t size = random_below(50) ? 24 + random_below(100) : 1000 + random_below(9000);
        mw_blocks_put(end, size, (uint32_t)(end / 16));
        uintptr_t start;
        assert_int_equal(mw_blocks_at_or_below(end + random_below(size), &start).size, size);
        assert_int_equal(start, end);
        end += (size + 8 + 15) / 16 * 16;
    }
    assert_false(mw_blocks_take(FIRST + 8).found || mw_blocks_take(FIRST - 16).found);
    assert_int_equal(mw_blocks_count_small(), COUNT);
    uintptr_t next = FIRST;
    mw_blocks_visit_small(expect_next, &next);
    assert_int_equal(next, end);
}

static const struct mw_region_table *watched_region;
static size_t steps;
static size_t fewest_blocks = SIZE_MAX;

static void count_block(uintptr_t start MW_UNUSED, struct mw_block block MW_UNUSED, void *count)
{
    ++*(size_t *)count;
}

static void look_at_region(int signal MW_UNUSED)
{
    size_t count = 0;
    mw_buckets_visit(watched_region, 0, count_block, &count);
    for (size_t number = 0; watched_region->grid && number < MW_SPOTS; number++)
        count += mw_spot_has_block(watched_region->grid[number]);
    fewest_blocks = mw_min(fewest_blocks, count);
    steps++;
}

/* Only x86-64 lets a program trap after each of its own instructions. */
static void set_stepping(bool is_on MW_UNUSED)
{
#ifdef __x86_64__
    const uint64_t trap = 0x100;
    __builtin_ia32_writeeflags_u64((__builtin_ia32_readeflags_u64() & ~trap) | is_on * trap);
#else
    skip();
#endif
}

TEST(a_region_shows_its_blocks_at_every_step_towards_a_grid)
{
    enum { BEFORE_GRID = 84 };
    struct mw_ledger_tables tables;
    assert_true(mw_blocks_reset(true, &tables));
    for (uintptr_t number = 0; number < BEFORE_GRID; number++)
        mw_blocks_put(16 + 32 * number, 1, 1);
    watched_region = *(struct mw_region_table **)tables.leaves;
    assert_null(watched_region->grid);
    sigaction(SIGTRAP, &(struct sigaction){.sa_handler = look_at_region}, NULL);
    set_stepping(true);
    mw_blocks_put(16 + 32 * BEFORE_GRID, 1, 1);
    set_stepping(false);
    assert_true(watched_region->grid && steps > BEFORE_GRID);
    assert_int_equal(fewest_blocks, BEFORE_GRID);
}

TEST(an_index_grows_and_forgets_ranges)
{
    struct mw_index index;
    assert_true(mw_index_init(&index, 16));
    const struct mw_index_view old = mw_index_view(&index);
    for (uint64_t key = 1; key <= 100000; key++)
        assert_true(mw_index_put(&index, key * 5, key));
    mw_index_erase_range(&index, 1000, 2000);
    for (uint64_t key = 1; key <= 500000; key++)
        assert_int_equal(mw_index_get(&index, key),
                         key % 5 || (key >= 1000 && key < 2000) ? 0 : key / 5);
    assert_int_equal(mw_index_view_get(old, 5000), 0);
}

static void count_bytes(uintptr_t start, size_t size, void *total)
{
    (void)start;
    *(size_t *)total += size;
}

TEST(a_discarded_chunk_is_still_listed)
{
    const size_t size = 100000;
    size_t before = 0;
    size_t after = 0;
    void *older = mw_memory_take(size);
    char *chunk = mw_memory_take(size);
    chunk[0] = 1;
    mw_memory_visit(count_bytes, &before);
    mw_memory_discard(chunk, size);
    mw_memory_visit(count_bytes, &after);
    assert_int_equal(chunk[0], 0);
    assert_int_equal(after, before);
    mw_memory_give_back(older, size);
}

TEST(ranges_stay_in_order)
{
    enum { COUNT = 500 };
    static struct mw_range ranges[COUNT];
    struct mw_range *root = NULL;
    for (int step = 0; step < 20000; step++) {
        uint64_t slot = random_below(COUNT);
        if (ranges[slot].end) {
            mw_ranges_remove(&root, &ranges[slot]);
            ranges[slot].end = 0;
        } else {
            ranges[slot] =
                (struct mw_range){.start = slot * 10, .end = slot * 10 + 1 + random_below(10)};
            mw_ranges_insert(&root, &ranges[slot]);
        }
        uintptr_t address = random_below(COUNT * UINT64_C(10));
        size_t first = 0;
        while (first < COUNT && ranges[first].end <= address)
            first++;
        assert_ptr_equal(mw_ranges_above(root, address), first < COUNT ? &ranges[first] : NULL);
    }
}

RUN_TESTS(CASE(blocks_are_remembered), CASE(blocks_are_remembered_in_grids),
          CASE(blocks_in_grids_and_in_buckets_are_found_in_order),
          CASE(a_region_shows_its_blocks_at_every_step_towards_a_grid),
          CASE(an_index_grows_and_forgets_ranges), CASE(a_discarded_chunk_is_still_listed),
          CASE(ranges_stay_in_order))
