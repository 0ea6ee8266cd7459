/* The keepers of processes that are not recorded, or of a core dump, as evidence. */
#pragma once

#include "base/error.h"
#include "model/evidence.h"
#include "sources/process/task.h"

struct mw_snapshot_request {
    struct mw_evidence *evidence;
    const char *const *debug_folders;
    uint64_t interval; /* between two looks; 0 for one look */
    bool with_descendants;
};

/* Fails only if no process could be read. */
MW_MUST_CHECK struct mw_error *mw_snapshot_processes(const struct mw_snapshot_request *request,
                                                     const mw_ids *pids);

MW_MUST_CHECK struct mw_error *mw_snapshot_core(const struct mw_snapshot_request *request,
                                                const char *path);
