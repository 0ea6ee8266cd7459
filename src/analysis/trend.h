/* Growth for evidence that has only a timeline: Massif's logs and recordings of format 1. */
#pragma once

#include "analysis/places.h"
#include "analysis/profile.h"

struct mw_trend {
    const struct mw_domain *domain; /* NULL if nothing grows */
    struct mw_profile profile;
};

/* Of the domains whose low points climb until the end, the one that matters most. */
struct mw_trend mw_find_trend(const struct mw_blame *blame, const struct mw_process *process);
