/* Finds the sites of a domain whose surviving memory climbs. */
#pragma once

#include "analysis/blame.h"
#include "model/evidence.h"

struct mw_rise {
    const struct mw_domain *domain;
    mw_stack stack;
    struct mw_holding gained;
    uint64_t calls;
    uint64_t start_work;
    uint64_t end_work;
    uint64_t late_interval; /* see struct mw_climb */
    uint64_t start_time;
    uint64_t end_time;
    bool is_freed;  /* by the end of the run */
    bool is_spread; /* over several stacks on one line, of which `stack` is the largest */
};

typedef MW_VEC(struct mw_rise) mw_rises;

/* Adds to `ret`. What Python's imports keep is left out. */
void mw_find_rises(const struct mw_blame *blame, const struct mw_process *process,
                   const struct mw_domain *domain, mw_rises *ret);
