/* Edges from words that may be pointers. */
#pragma once

#include "sources/graph/scan.h"

/* Adds an edge if `pointer` leads into a block. `doubt` is for a pointer to the block's start. */
void mw_link_pointer(struct mw_scan *scan, uint32_t from, uint64_t pointer, enum mw_doubt doubt,
                     enum mw_via via, uint64_t value);

/* The block that a pointer refers to, or 0. A Python object counts only at its own address: other
 * pointers into it are the collector's links, or borrowed views of its text. */
uint32_t mw_pointee_of(const struct mw_graph *graph, uint64_t pointer);

/* The id of the C++ class whose vtable `word` points to, or 0. */
uint32_t mw_class_of(struct mw_scan *scan, uint64_t word);

/* Whether it is neither installed nor the interpreter. */
bool mw_is_users_module(const struct mw_scan *scan, const struct mw_module *module);
