/* The shape of memory over time, from its timeline alone. */
#pragma once

#include "model/evidence.h"

enum mw_shape {
    MW_SHAPELESS, /* too few ticks, or none of these */
    MW_SPIKE,     /* far above its baseline for a short time */
    MW_PLATEAU,   /* up early, and then level */
    MW_GROWTH,    /* its low points climb to the end */
};

struct mw_profile {
    enum mw_shape shape;
    uint64_t baseline;   /* the level for most of the run; for growth, where it starts from */
    uint64_t start_time; /* of the spike, the plateau or the growth */
    uint64_t end_time;
    uint64_t top;    /* for growth, where it ends */
    bool given_back; /* after the spike */
    size_t spikes;   /* of at least half its height */
    uint64_t median;
};

struct mw_profile mw_profile_of(const mw_timeline *ticks, uint64_t start_time, uint64_t end_time);
