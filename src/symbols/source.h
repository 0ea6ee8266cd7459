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

Dwarf *mw_source_dwarf(const struct mw_source_index *index);

/* The outermost function at `address`. */
MW_MUST_CHECK bool mw_source_function(struct mw_source_index *index, uint64_t address,
                                      Dwarf_Die *ret);

/* Replaces a function with the next one that was inlined into it at `address`, if there is one. */
MW_MUST_CHECK bool mw_source_enter_inlined(Dwarf_Die *scope, uint64_t address);
