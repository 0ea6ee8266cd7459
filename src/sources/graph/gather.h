/* Finds the containers in which memory gathers. From a root it follows the paths for as long as one
 * step leads to most of the memory. The keeper is the last thing on that way that has a name. */
#pragma once

#include "sources/graph/naming.h"

/* A node, or one member of a native one. */
struct mw_container {
    uint32_t node;
    uint64_t member_start; /* in bytes */
    uint64_t member_size;  /* 0 for the whole node */
    uint32_t fan;          /* the node under it at which the paths part */
    uint64_t weight;
    bool is_shared; /* much of its weight would survive it */
};

typedef MW_VEC(struct mw_container) mw_containers;

/* `weights` has a value for each node, and is overwritten. Appends up to `most` containers, the
 * heaviest first. None of them lies on the path of another. */
void mw_gather(struct mw_path_finder *finder, uint64_t *weights, size_t most, mw_containers *ret);

/* Whether the container's contents begin with this edge of its node. */
static inline bool mw_container_has(const struct mw_container *container,
                                    const struct mw_edge *edge)
{
    return !container->member_size ||
           (uint64_t)edge->value * MW_WORD - container->member_start < container->member_size;
}
