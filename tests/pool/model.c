/* Random calls against a simple model, with the whole pool checked after every step. */
#include "device.h"
#include "pool/cache.h"

enum { SLOTS = 96, STREAMS = 3, STEPS = 4000, REMEMBERED = 256, LIMIT = 2 << 20 };

struct claim {
    uintptr_t start;
    size_t size;
    struct stream *stream;  /* on which it was allocated, or freed */
    uint64_t work[STREAMS]; /* for each stream, the last piece of work that uses it */
};

struct setting {
    bool in_place, has_caches, has_streams, callocs_fail;
    size_t limit, capacity;
};

static struct model {
    struct setting setting;
    struct memwhy_pool *pool;
    struct claim live[SLOTS];
    struct claim freed[REMEMBERED];
    size_t freed_count;
    struct stream streams[STREAMS];
    size_t allocations, failures, peak_in_use;
} model;

static bool overlap(const struct claim *a, const struct claim *b)
{
    return a->start < b->start + b->size && b->start < a->start + a->size;
}

struct census {
    size_t bytes[UINT8_MAX + 1]; /* these two by state */
    size_t blocks[UINT8_MAX + 1];
    size_t largest_free;
};

static struct census check_regions(void)
{
    struct census census = {0};
    for (const struct mw_region *region = model.pool->regions; region; region = region->next) {
        uintptr_t at = region->start;
        mw_each_block (block, region) {
            assert_true(block->start == at && block->size && block->above->below == block);
            assert_true(block->state != MW_BLOCK_SPARE && block->state != MW_BLOCK_EDGE);
            assert_true(block->state == MW_BLOCK_ABSENT ? block->above->state != MW_BLOCK_ABSENT
                                                        : device_backs(at, block->size));
            if (block->state == MW_BLOCK_FREE) {
                assert_false(mw_is_free_in(block->above, block->lane) &&
                             block->above->fence == block->fence);
                assert_true(*block->back == block &&
                            block->bin == mw_class_of(block->size, MW_BIN_BITS));
                census.largest_free = mw_max(census.largest_free, block->size);
            }
            census.bytes[block->state] += block->size;
            census.blocks[block->state]++;
            at += block->size;
        }
        assert_int_equal(at, region->start + region->size);
    }
    return census;
}

static size_t count_binned(void)
{
    size_t count = 0;
    for (const struct mw_lane *lane = &model.pool->heap.common; lane; lane = lane->next)
        for (const struct mw_block *hole = mw_bins_from(&lane->bins, 0); hole;
             hole = mw_bins_after(&lane->bins, hole)) {
            assert_true(mw_is_free_in(hole, lane));
            count++;
        }
    return count;
}

static void check(void)
{
    size_t blocks = 0;
    size_t requested = 0;
    size_t rounded = 0;
    for (const struct claim *claim = model.live; claim < model.live + SLOTS; claim++) {
        blocks += claim->size > 0;
        requested += claim->size;
        rounded += mw_round_up(claim->size, MW_GRAIN);
    }
    struct census census = check_regions();
    assert_int_equal(census.blocks[MW_BLOCK_LIVE], blocks);
    assert_int_equal(census.blocks[MW_BLOCK_FREE], count_binned());
    assert_true(!model.setting.limit || device.held <= model.setting.limit);
    model.peak_in_use = mw_max(model.peak_in_use, rounded);
    if (model.setting.has_caches && random_below(200))
        return; /* reading the statistics empties the caches, so do it seldom */

    const struct memwhy_pool_stats stats = stats_of(model.pool);
    census = check_regions();
    assert_int_equal(stats.held_bytes, device.held);
    assert_int_equal(stats.live_blocks, blocks);
    assert_int_equal(stats.requested_bytes, requested);
    assert_int_equal(stats.in_use_bytes, census.bytes[MW_BLOCK_LIVE]);
    assert_int_equal(stats.free_bytes, census.bytes[MW_BLOCK_FREE]);
    assert_int_equal(stats.waiting_bytes, census.bytes[MW_BLOCK_WAITING]);
    assert_int_equal(stats.largest_free_bytes, census.largest_free);
    assert_int_equal(stats.allocations, model.allocations);
    assert_int_equal(stats.failures, model.failures);
    assert_in_range(stats.in_use_bytes, rounded,
                    rounded + (model.setting.has_caches ? rounded / 3 : 0));
    assert_true(model.setting.has_caches || stats.peak_taken_bytes == model.peak_in_use);
}

static struct stream *any_stream(void)
{
    return model.setting.has_streams && random_below(4) ? &model.streams[random_below(STREAMS)]
                                                        : NULL;
}

static void use(struct claim *claim, struct stream *stream)
{
    claim->work[stream - model.streams] = ++stream->issued;
}

/* A new block overlaps no live one, and no other stream may still have work on its memory. */
static void check_new(const struct claim *claim)
{
    for (const struct claim *other = model.live; other < model.live + SLOTS; other++)
        assert_false(other != claim && overlap(claim, other));
    for (const struct claim *old = model.freed; old < model.freed + REMEMBERED; old++)
        for (size_t i = 0; overlap(claim, old) && i < STREAMS; i++)
            assert_true(claim->stream == &model.streams[i] ||
                        model.streams[i].done >= old->work[i]);
}

static void check_failure(size_t size, size_t alignment)
{
    if (strstr(memwhy_pool_error(), "bookkeeping")) {
        assert_true(model.setting.callocs_fail);
        return;
    }
    model.failures++;
    const struct memwhy_pool_stats stats = stats_of(model.pool);
    const bool is_hopeless = model.setting.limit && stats.in_use_bytes + size > model.setting.limit;
    assert_true(is_hopeless ||
                (stats.largest_free_bytes < size + alignment && !stats.waiting_bytes));
}

static void allocate(struct claim *claim)
{
    const size_t size = 1 + random_below(UINT64_C(2) << random_below(19));
    const size_t alignment = random_below(8) ? 0 : UINT64_C(1) << random_below(17);
    struct stream *stream = any_stream();
    void *block = stream ? memwhy_pool_alloc_on(model.pool, size, alignment, stream)
                         : memwhy_pool_alloc_aligned(model.pool, size, alignment);
    if (!block) {
        check_failure(size, alignment);
        return;
    }
    model.allocations++;
    *claim = (struct claim){(uintptr_t)block, size, stream};
    assert_int_equal(claim->start % mw_max(alignment, MW_GRAIN), 0);
    assert_true(device_backs(claim->start, size));
    check_new(claim);
    if (stream)
        use(claim, stream);
}

static void release(struct claim *claim)
{
    const long left = callocs_left;
    callocs_left = 0;
    struct stream *stream = random_below(3) ? NULL : any_stream();
    if (stream) {
        use(claim, stream);
        memwhy_pool_free_on(model.pool, (void *)claim->start, stream);
    } else {
        memwhy_pool_free(model.pool, (void *)claim->start);
    }
    model.freed[model.freed_count++ % REMEMBERED] = *claim;
    *claim = (struct claim){0};
    callocs_left = left;
}

static void step(void)
{
    struct claim *claim = &model.live[random_below(SLOTS)];
    struct stream *stream = any_stream();
    const uint64_t choice = random_below(100);
    if (model.setting.callocs_fail && !callocs_left)
        callocs_left = 1 + (long)random_below(3);
    if (!choice) {
        const size_t before = device.held;
        const size_t returned = memwhy_pool_trim(model.pool);
        assert_int_equal(returned, before - device.held);
    } else if (!claim->size) {
        allocate(claim);
    } else if (choice < 10) {
        assert_true(memwhy_pool_label(model.pool, (void *)claim->start, "x") ||
                    model.setting.callocs_fail);
    } else if (choice < 25 && stream) {
        if (memwhy_pool_use_on(model.pool, (void *)claim->start, stream))
            use(claim, stream);
        else
            assert_true(model.setting.callocs_fail);
    } else {
        release(claim);
    }
}

static void exercise(struct setting setting)
{
    model = (struct model){setting};
    model.pool = pool_on_device(
        (struct memwhy_pool_options){.limit = setting.limit, .cache_limit = !setting.has_caches},
        setting.capacity, setting.in_place);
    for (int i = 0; i < STEPS; i++) {
        step();
        check();
    }
    callocs_left = 0;
    assert_true(model.allocations > STEPS / 4);
    for (struct claim *claim = model.live; claim < model.live + SLOTS; claim++)
        if (claim->size)
            release(claim);
    const size_t all = mw_min(setting.limit ?: ADDRESS_SPACE, setting.capacity);
    assert_non_null(memwhy_pool_alloc(model.pool, all));
    destroy_pool(model.pool);
}

static void exercise_all(size_t limit, size_t capacity)
{
    for (unsigned bits = 0; bits < 16; bits++)
        exercise((struct setting){bits & 1, bits & 2, bits & 4, bits & 8, limit, capacity});
}

TEST(with_room_to_spare)
{
    exercise_all(0, SIZE_MAX);
}

TEST(at_the_limit)
{
    exercise_all(LIMIT, SIZE_MAX);
}

TEST(when_the_backend_refuses)
{
    exercise_all(0, LIMIT);
}

RUN_TESTS(CASE(with_room_to_spare), CASE(at_the_limit), CASE(when_the_backend_refuses))
