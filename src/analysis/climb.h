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

/* The generations are in order of work. `noise` is how far a floor may be out, in bytes. */
bool mw_find_climb(const struct mw_generation *generations, size_t count, uint64_t noise,
                   struct mw_climb *ret);

/* A climb that began too late to have five gains, after a long level stretch. It counts if its
 * gains last until the end and exceed `least_bytes`. */
bool mw_find_late_climb(const struct mw_generation *generations, size_t count, uint64_t least_bytes,
                        struct mw_climb *ret);
