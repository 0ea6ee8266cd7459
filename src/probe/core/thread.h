/* What a thread borrows from the probe, and gives back when it exits: a walker and a tally.
 * Twenty thousand short threads so cost no more than the few that run at once. */
#pragma once

#include "probe/probe.h"

void mw_threads_init(void);

/* Returns NULL if there is no memory. The thread keeps the walker in mw_local, unless it is past
 * its exit handler: then it hands the walker straight back. */
struct mw_walker *mw_thread_borrow_walker(void);
void mw_thread_return_walker(struct mw_walker *walker);

/* Puts a tally in mw_local if one can be had. */
void mw_thread_borrow_tally(void);
