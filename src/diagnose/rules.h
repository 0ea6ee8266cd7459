/* What the questions share. They are asked in order of importance. */
#pragma once

#include "base/buffer.h"
#include "diagnose/diagnose.h"

struct mw_diagnosis {
    struct mw_evidence *evidence;
    struct mw_blame blame;
};

void mw_add_finding(struct mw_diagnosis *diagnosis, const char *kind, const char *advice,
                    const char *format, ...) MW_PRINTF(4, 5);

void mw_ask_failed_calls(struct mw_diagnosis *diagnosis);
void mw_ask_peak(struct mw_diagnosis *diagnosis);
