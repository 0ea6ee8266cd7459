/* The keepers of all of a process's looks, each once, and matched with the growth of the whole run.
 */
#pragma once

#include "analysis/growth.h"

struct mw_ranked_keeper {
    const struct mw_keeper *keeper; /* as of the last look that saw it */
    const struct mw_look *look;
    const struct mw_growth *growth; /* the most important one whose blocks it has, or NULL */
    uint64_t bytes;     /* that it has of any growth; without growth, all that it reaches */
    uint64_t weight;    /* those bytes, or less if they are likely to be meant */
    bool has_grown;     /* between the two looks of a snapshot */
    bool is_at_failure; /* it has memory of the kind that ran out */
};

typedef MW_VEC(struct mw_ranked_keeper) mw_ranked_keepers;

/* Those at a failure that ended the process come first, then those of growth, and then the largest.
 */
mw_ranked_keepers mw_rank_keepers(const struct mw_blame *blame, const struct mw_process *process,
                                  const mw_growths *growths);

/* The one that has most of a growth's blocks, or NULL. */
const struct mw_ranked_keeper *mw_keeper_of(const struct mw_blame *blame,
                                            const struct mw_process *process,
                                            const mw_ranked_keepers *keepers,
                                            const struct mw_growth *growth);
