/* From the state that the probe froze at a failure to the evidence for it. */
#pragma once

#include "evidence/exhaustion.h"
#include "ledger/layout.h"

/* Sets the figures and the limit that applied; stacks and times are the caller's. */
struct mw_oom *mw_autopsy(const struct mw_ledger_failure *failure,
                          const struct mw_ledger_header *header);
