/* From an address to its functions and source lines, through DWARF. */
#pragma once

#include <elfutils/libdw.h>

#include "model/stacks.h"

struct mw_source_index;

struct mw_source_index *mw_source_index_create(Dwarf *dwarf);
void mw_source_index_destroy(struct mw_source_index *index); /* NULL is fine */

/* `frame` has what the symbol table says. Returns the innermost frame at `address`, linked to the
 * frames that it was inlined into. */
mw_frame_id mw_source_resolve(struct mw_source_index *index, uint64_t address,
                              struct mw_frame frame, struct mw_stacks *stacks);
