/* memwhy hang. */
#include "cli/commands.h"
#include "cli/pids.h"
#include "sources/process/process.h"

static struct mw_error *inspect(const struct mw_options *options,
                                const struct mw_inspection *inspection)
{
    mw_autovec mw_ids pids = {0};
    struct mw_error *error = mw_choose_pids(options, &pids);
    if (error)
        return error;
    return options->core ? mw_inspect_core(inspection, options->core)
                         : mw_inspect_processes(inspection, &pids);
}

int mw_command_hang(const struct mw_options *options)
{
    struct mw_evidence evidence;
    mw_evidence_init(&evidence);
    const struct mw_inspection inspection = {
        &evidence, mw_symbolizer_create(options->debug_folders.items),
        options->interval ?: MW_USUAL_WATCH, options->tree_of_processes,
        options->interpreter_frames};
    struct mw_error *error = inspect(options, &inspection);
    mw_symbolizer_destroy(inspection.symbolizer);
    int status =
        evidence.processes.count ? mw_answer(&evidence, NULL, options, MW_FINAL) : MW_EXIT_UNUSABLE;
    if (error)
        status = mw_fail(error);
    mw_evidence_deinit(&evidence);
    return status;
}
