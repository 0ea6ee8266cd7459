/* Made-up timelines, since a real program's depends on the machine's speed. */
#include "support.h"

#include "analysis/growth.h"
#include "base/clock.h"

enum { STEPS = 100 };

/* In milliseconds, one after the other. */
struct python_run {
    uint64_t climbs;
    uint64_t works_on; /* with calls, at the same level */
    uint64_t pauses;
    uint64_t shuts_down;
    bool only_builds; /* with no temporaries */
};

static bool is_growing(struct python_run run)
{
    struct mw_domain heap = {.name = MW_HEAP};
    const uint64_t temporaries = run.only_builds ? 0 : 4;
    uint64_t time = 0;
    for (uint64_t step = 1; step <= STEPS; step++) {
        time = step * run.climbs * MW_MILLISECOND / STEPS;
        mw_vec_push(&heap.timeline, {time, (step + temporaries) * MW_MIB, step * MW_MIB});
    }
    const uint64_t top = heap.usage.at[MW_AT_PEAK].bytes = STEPS * MW_MIB;
    time += run.works_on * MW_MILLISECOND;
    mw_vec_push(&heap.timeline, {time, top, top});
    time += run.pauses * MW_MILLISECOND;
    mw_vec_push(&heap.timeline, {time, top, top});
    const struct mw_process process = {.domains = {&heap, 1},
                                       .has = MW_FULL_COVERAGE,
                                       .teardown_time = time,
                                       .end_time = time + run.shuts_down * MW_MILLISECOND};

    struct mw_evidence evidence;
    mw_evidence_init(&evidence);
    struct mw_blame blame;
    mw_blame_init(&blame, &evidence.stacks, NULL);
    const bool grows = mw_find_growth(&blame, &process).domain;
    mw_blame_deinit(&blame);
    mw_evidence_deinit(&evidence);
    mw_vec_deinit(&heap.timeline);
    return grows;
}

TEST(the_collection_that_opens_shutdown_is_no_plateau)
{
    for (uint64_t slowness = 1; slowness <= 16; slowness *= 2)
        assert_true(
            is_growing((struct python_run){700 * slowness, 0, 350 * slowness, 600 * slowness}));
}

TEST(other_level_stretches_are_plateaus)
{
    const struct python_run busy = {700, .works_on = 350, .pauses = 10, .shuts_down = 600};
    const struct python_run asleep = {700, .pauses = 350, .shuts_down = 10};
    const struct python_run slow_to_leave = {700, .pauses = 5000, .shuts_down = 9000};
    const struct python_run model = {700, .pauses = 350, .shuts_down = 600, .only_builds = true};
    assert_false(is_growing(model));
    assert_false(is_growing(busy));
    assert_false(is_growing(asleep));
    assert_false(is_growing(slow_to_leave));
}

RUN_TESTS(CASE(the_collection_that_opens_shutdown_is_no_plateau),
          CASE(other_level_stretches_are_plateaus))
