/* memwhy run --hang-after: notices that the program has stalled, and keeps its threads. */
#pragma once

#include "analysis/activity.h"
#include "cli/options.h"

struct mw_watchdog {
    const struct mw_options *options;
    const char *folder; /* of the ledgers */
    uint32_t pid;
    uint64_t start_time;
    uint64_t poll_time;
    uint64_t look_time;
    struct mw_inactivity inactivity;
    bool has_told; /* of this stall */
    bool is_done;
};

void mw_watchdog_init(struct mw_watchdog *watchdog, const struct mw_options *options,
                      const char *folder, uint32_t pid);

/* Returns the nanoseconds until it should be called again. */
uint64_t mw_watchdog_check(struct mw_watchdog *watchdog);
