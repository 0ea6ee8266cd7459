/* Says what a recording lacks, and why. */
#pragma once

#include "model/evidence.h"
#include "sources/recording/ledgers.h"

void mw_note_troubles(struct mw_evidence *evidence, struct mw_symbolizer *symbolizer,
                      const struct mw_ledger *ledger, struct mw_process *process);

void mw_note_lost_file(struct mw_evidence *evidence, const char *path);

/* The programs that the probe could not enter; `is_alone` if it entered none. Returns whether there
 * were any. */
bool mw_note_unseen(struct mw_evidence *evidence, const char *folder, bool is_alone);
