/* What the targets of libFuzzer share. */
#pragma once

#include "report/report.h"
#include "verdict/diagnose.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* Whatever a parser lets through, the rest must bear. */
static inline void answer_from(const struct mw_evidence *evidence)
{
    mw_autodiagnosis diagnosis;
    mw_diagnosis_init(&diagnosis, evidence, NULL, NULL);
    const struct mw_view view = {&diagnosis, diagnosis.evidence, .tree.threshold = 1, .top = 5,
                                 .width = 80};
    mw_autobuffer out = {0};
    mw_render_text(&view, &out);
    mw_render_json(&view, &out);
    mw_render_html(&view, &out);
    mw_render_folded(&view, &out);
    mw_render_massif(&view, &out);
}
