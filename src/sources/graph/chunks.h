/* Walks the heaps of glibc's malloc by the size in each chunk's header. */
#pragma once

#include "sources/graph/scan.h"

/* Appends the chunks that are in use, in order of address. Those in a thread's cache or a fast bin
 * look so too. */
void mw_list_chunks(struct mw_scan *scan, mw_nodes *ret);
