/* The threads of running processes, or of a core dump, as evidence. */
#pragma once

#include "base/error.h"
#include "model/evidence.h"
#include "sources/process/task.h"
#include "symbols/symbolizer.h"

#define MW_USUAL_WATCH (150 * MW_MILLISECOND)

struct mw_inspection {
    struct mw_evidence *evidence;
    struct mw_symbolizer *symbolizer;
    uint64_t watch_time; /* unless a cycle is confirmed sooner */
    bool with_descendants;
    bool with_interpreter; /* its own frames */
    bool never_pauses;
};

/* Fails only if none of them could be read in full. The evidence then has what could be. */
MW_MUST_CHECK struct mw_error *mw_inspect_processes(const struct mw_inspection *inspection,
                                                    const mw_ids *pids);

MW_MUST_CHECK struct mw_error *mw_inspect_core(const struct mw_inspection *inspection,
                                               const char *path);
