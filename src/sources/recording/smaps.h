/* What a process's resident memory consists of, from /proc/PID/smaps and the probe's totals. */
#pragma once

#include "ledger/layout.h"
#include "model/evidence.h"

/* The parts add up to the resident size. */
void mw_smaps_divide(const char *smaps, const struct mw_ledger_header *header,
                     uint64_t ret[static MW_PART_COUNT]);
