/* Whether a running program has stalled, by the kernel's counters for its processes. */
#pragma once

#include "model/threads.h"

/* The kernel counts processor time in steps of 10 ms, for user and for system time. */
#define MW_PROCESSOR_STEP (20 * MW_MILLISECOND)

struct mw_inactivity {
    struct mw_activity latest;
    uint64_t silent_time; /* since when it has neither read, written nor touched new memory */
    uint64_t quiet_time;  /* since when it has also hardly run */
    uint64_t quiet_work;  /* its processor time then */
};

static inline void mw_inactivity_update(struct mw_inactivity *state, struct mw_activity fresh,
                                        uint64_t now)
{
    enum { QUIET_PERCENT = 3 };
    if (fresh.traffic != state->latest.traffic || fresh.page_faults != state->latest.page_faults)
        state->silent_time = now;
    const uint64_t allowed_work =
        (now - state->quiet_time) / 100 * QUIET_PERCENT + MW_PROCESSOR_STEP;
    if (state->silent_time == now || fresh.processor_time - state->quiet_work > allowed_work) {
        state->quiet_time = now;
        state->quiet_work = fresh.processor_time;
    }
    state->latest = fresh;
}
