/* A node dominates another if every path from the top to that one passes through it. So what a node
 * dominates would be freed without it. */
#pragma once

#include "sources/graph/graph.h"

/* Returns each node's immediate dominator, by id: 0 for the top, and for what it does not reach. */
uint32_t *mw_find_dominators(const struct mw_graph *graph);
