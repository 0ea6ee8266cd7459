/* Finds a keeper's variable in the user's source, by its text. */
#pragma once

#include "model/keepers.h"
#include "symbols/lines.h"

/* Fills in the line that declares it, unless that is known, and a line that adds to it. It searches
 * the file of its root, and the user's files in the stacks of its blocks. */
void mw_find_mentions(struct mw_stacks *stacks, const struct mw_source_place *place,
                      struct mw_keeper *keeper);
