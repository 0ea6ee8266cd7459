/* Reads the recordings of a job as one body of evidence. */
#pragma once

#include "cli/options.h"

/* A damaged recording becomes a gap, unless all are damaged. See verdict/outline.h for `outlines`.
 */
MW_MUST_CHECK struct mw_error *mw_job_read(const struct mw_options *options,
                                           struct mw_evidence *evidence, mw_judgements *outlines);
