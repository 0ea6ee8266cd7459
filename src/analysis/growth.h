/* Finds memory that climbs steadily, in a whole domain or at one place. */
#pragma once

#include "analysis/places.h"
#include "analysis/profile.h"

struct mw_growth {
    const struct mw_domain *domain; /* NULL if nothing grows */
    struct mw_profile profile;
    mw_frame_id frame; /* the place that grows; 0 if only the whole is known to */
};

struct mw_growth mw_find_growth(const struct mw_blame *blame, const struct mw_process *process);
