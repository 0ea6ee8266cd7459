/* Why a request failed, from four figures. The command and the pool library both go by this. */
#pragma once

#include "base/units.h"

enum { MW_FULL_PERCENT = 97 };

/* Whether live blocks are the cause, and not the holes between them: the free bytes do not add up
 * to the request, or so little of `room` is free that joining the holes would hardly help. */
static inline bool mw_is_full(uint64_t request, uint64_t in_use, uint64_t free_bytes, uint64_t room,
                              double full_percent)
{
    return free_bytes < request || mw_percent(in_use, room) >= full_percent;
}
