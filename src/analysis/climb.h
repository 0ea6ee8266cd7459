/* Whether the floors of a series of generations climb.
 *
 * What has survived since a generation is the lowest floor from there to the end. A gain is a
 * generation in which that figure rises: memory was born then and has not died. A climb is five or
 * more gains that keep their pace. */
#pragma once

#include "model/domain.h"

enum { MW_LEAST_GAINS = 5 };

struct mw_climb {
    size_t first; /* the generations of its first and last gain */
    size_t last;
    uint64_t baseline; /* what had survived before it */
    uint64_t top;
    uint64_t largest_gain;
    uint64_t late_interval; /* the most work between two gains, among the later half of them */
};

/* The generations are in order of work. */
bool mw_find_climb(const struct mw_generation *generations, size_t count, struct mw_climb *ret);
