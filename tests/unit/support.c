#include "support.h"

#include "probe/probe.h"

uint64_t random_below(uint64_t limit)
{
    static uint64_t counter;
    return mw_mix(++counter) % limit;
}

/* The probe's parts are tested without its life cycle, and none of them should give up. */
struct mw_gate mw_gate;

void mw_probe_stop(enum mw_trouble reason)
{
    fail_msg("the probe stopped, for reason %d", reason);
}
