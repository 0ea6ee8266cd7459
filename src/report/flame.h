/* A domain's stacks as a tree from main inwards, cut down to a size that a page can hold. */
#pragma once

#include "report/json.h"

enum mw_flame_measure { MW_FLAME_PEAK = MW_AT_PEAK, MW_FLAME_END = MW_AT_END, MW_FLAME_CALLS };

/* Triples of parent, frame and weight. The first is the root, and parents come before children.
 * It has about `most` nodes at most: the lightest are left out. */
json_t *mw_flame_json(struct mw_json_writer *writer, const struct mw_domain *domain,
                      enum mw_flame_measure measure, size_t most);
