/* What is kept of each recording when a job has too many to hold whole. */
#pragma once

#include "verdict/diagnosis.h"

/* Adds the processes of `whole` to `job`, and their judgements to `outlines`. Each keeps its
 * totals. The main process and the focus also keep their largest places, as sites of one frame. */
void mw_outline_add(struct mw_evidence *job, mw_judgements *outlines,
                    const struct mw_diagnosis *whole);
