/* What is kept of one look at a process that is not recorded, so that a later look can tell what
 * has grown. A block is known again by its address and size, and a root by its name. */
#pragma once

#include "sources/graph/paths.h"

struct mw_baseline {
    MW_VEC(struct mw_earlier_block {
        uint64_t address;
        uint64_t size;
        uint64_t reached_bytes; /* on the paths through it */
    })
    blocks; /* by address */
    struct mw_address_map root_ids;
    MW_VEC(uint64_t) root_bytes;
};

/* Both looks must intern their strings in one place. */
void mw_baseline_init(struct mw_baseline *baseline, const struct mw_scan *scan,
                      const struct mw_paths *paths);
void mw_baseline_deinit(struct mw_baseline *baseline);

/* Marks the blocks that the scan's baseline does not have. */
void mw_mark_new_blocks(struct mw_scan *scan);

/* How much more the node reaches `now` than in the scan's baseline. For a new block it is the gain
 * of the last node on its path that was there before. */
uint64_t mw_gain_around(const struct mw_scan *scan, const struct mw_paths *paths,
                        const struct mw_baseline *now, uint32_t node);
