/* A thread borrows a walker and a tally, and gives them back when it exits. So the probe's memory
 * grows with the threads that run at once, not with all that ever ran. */
#pragma once

#include "probe/probe.h"

void mw_threads_init(void);

/* Returns NULL if there is no memory. The thread keeps the walker in mw_local, unless it is past
 * its exit handler: then it hands the walker straight back. */
struct mw_walker *mw_thread_borrow_walker(void);
void mw_thread_return_walker(struct mw_walker *walker);

/* Puts a tally in mw_local if one can be had. */
void mw_thread_borrow_tally(void);
