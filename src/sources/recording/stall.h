/* The threads of a run that has stalled. Until it is packed they lie among its ledgers, as a small
 * recording of their own. */
#pragma once

#include "model/evidence.h"

/* Replaces an earlier one. */
void mw_stall_save(const struct mw_evidence *snapshot, const char *folder);

/* Gives the threads to the processes from `first` on, and adds those that had no ledger. */
void mw_stall_read(const char *folder, size_t first, struct mw_evidence *evidence);
