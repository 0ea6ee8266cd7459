/* What `memwhy check` does beside recording. */
#pragma once

#include "base/buffer.h"
#include "cli/options.h"

/* Reads every file of suppressions, and gives their text. */
MW_MUST_CHECK struct mw_error *mw_checking_prepare(const struct mw_options *options,
                                                   struct mw_buffer *ret);

/* Whether they name frames of CPython's, which are otherwise left out of the stacks. */
bool mw_checking_needs_interpreter(const struct mw_buffer *suppressions);

/* Writes suppressions if asked to. Returns the wait status to end with. */
int mw_checking_conclude(const struct mw_diagnosis *diagnosis, const struct mw_options *options,
                         int status);
