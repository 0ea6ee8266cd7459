/* Walks the heaps of glibc's malloc by the size in each chunk's header. */
#pragma once

#include "sources/graph/scan.h"

/* Fills an empty list with the chunks that are in use, in order of address. */
void mw_list_chunks(struct mw_scan *scan, mw_nodes *ret);
