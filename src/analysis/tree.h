/* A domain's sites as a call tree, with the small branches folded. */
#pragma once

#include "analysis/blame.h"
#include "model/evidence.h"

enum mw_direction {
    MW_TOWARD_CALLERS, /* from where the memory was allocated, outwards */
    MW_TOWARD_CALLEES, /* from main, inwards */
};

struct mw_tree_options {
    enum mw_moment moment;
    enum mw_direction direction;
    double threshold; /* in percent of the whole */
};

/* The nodes are in pre-order, with the larger child first. The first is the root. */
struct mw_tree_node {
    mw_frame_id frame; /* 0 for the root, and for a node that stands for folded branches */
    uint32_t depth;
    uint32_t children;
    uint32_t folded; /* how many branches */
    uint64_t bytes;
};

typedef MW_VEC(struct mw_tree_node) mw_tree;

/* Omits allocator and runtime frames at the inner end of each stack, and start-up at the outer. */
mw_tree mw_tree_build(const struct mw_blame *blame, const struct mw_domain *domain,
                      const struct mw_tree_options *options);
