/* What a process's resident memory consists of, from /proc/PID/smaps, malloc's own lists and the
 * probe's totals. */
#pragma once

#include "ledger/layout.h"
#include "model/resident.h"

/* Fills in the survey's parts, which add up to the resident size, and its figures for arenas.
 * `memory` is the process's /proc/PID/mem, or -1. `inherited` is what a forked process is known to
 * have got from its parent; each survey improves that figure. For an attached process it is
 * what that had before. */
void mw_smaps_divide(const char *smaps, int memory, const struct mw_ledger_header *header,
                     bool is_first, uint64_t *inherited, struct mw_survey *survey);
