/* The rule for a climb, on made-up series of floors. */
#include "support.h"

#include <math.h>

#include "analysis/climb.h"

enum { COUNT = 24, TRIES = 200 };

/* `shape` gives a floor in MiB for a point of the run, from 0 to 1. */
static bool climbs(double (*shape)(double), uint64_t noise, struct mw_climb *ret)
{
    struct mw_generation generations[COUNT];
    for (uint64_t at = 0; at < COUNT; at++)
        generations[at] = (struct mw_generation){
            100 * at, random_below(1000), 8 * at,
            (uint64_t)(shape((double)(at + 1) / COUNT) * MW_MIB) + random_below(noise + 1)};
    return mw_find_climb(generations, COUNT, 0, ret);
}

static double leak(double at)
{
    return 240 * at;
}
static double late_leak(double at)
{
    return 1000 + fmax(at - 0.6, 0) * 240;
}
static double slowing_leak(double at)
{
    return 240 * sqrt(at);
}
static double full_cache(double at)
{
    return 240 * fmin(at, 0.6);
}
static double random_cache(double at)
{
    return 240 * (1 - exp(-4 * at));
}
static double two_batches(double at)
{
    return 240 * fmod(at, 0.501);
}
static double hill(double at)
{
    return 240 * fmin(at, 1 - at);
}

TEST(leaks_climb)
{
    struct mw_climb climb;
    for (int i = 0; i < TRIES; i++) {
        assert_true(climbs(leak, 10 * MW_MIB, &climb));
        assert_true(climbs(late_leak, 0, &climb));
        assert_true(climbs(slowing_leak, MW_MIB, &climb));
    }
}

TEST(what_was_loaded_first_is_the_baseline)
{
    struct mw_climb climb;
    assert_true(climbs(late_leak, 0, &climb));
    assert_int_equal(climb.baseline, 1000 * MW_MIB);
    assert_int_equal(climb.top, 1096 * MW_MIB);
}

TEST(caches_and_batches_do_not)
{
    struct mw_climb climb;
    for (int i = 0; i < TRIES; i++) {
        assert_false(climbs(full_cache, 10 * MW_MIB, &climb));
        assert_false(climbs(random_cache, MW_MIB, &climb));
        assert_false(climbs(two_batches, 0, &climb));
        assert_false(climbs(hill, MW_MIB, &climb));
    }
}

TEST(one_burst_of_other_work_does_not_hide_a_leak)
{
    for (uint64_t burst = 1; burst < COUNT; burst++) {
        struct mw_generation generations[COUNT];
        for (uint64_t at = 0; at < COUNT; at++)
            generations[at] =
                (struct mw_generation){100 * at + (at >= burst ? 1000000 : 0), 0, at, at * MW_MIB};
        assert_true(mw_find_climb(generations, COUNT, 0, &(struct mw_climb){0}));
    }
}

RUN_TESTS(CASE(leaks_climb), CASE(what_was_loaded_first_is_the_baseline),
          CASE(caches_and_batches_do_not), CASE(one_burst_of_other_work_does_not_hide_a_leak))
