/* memwhy report and memwhy pack. */
#include "base/progress.h"
#include "cli/commands.h"
#include "recording/recording.h"

typedef struct mw_error *(*recording_reader)(const char *, struct mw_symbolizer *,
                                             struct mw_evidence *);

static struct mw_error *read_operands(const struct mw_options *options, recording_reader read,
                                      struct mw_evidence *evidence)
{
    struct mw_symbolizer *symbolizer = mw_symbolizer_create(options->debug_folders.items);
    struct mw_error *error = NULL;
    mw_progress_begin();
    for (size_t i = 0; !error && i < options->operands.count; i++)
        error = read(options->operands.items[i], symbolizer, evidence);
    mw_progress_end();
    mw_symbolizer_destroy(symbolizer);
    return error;
}

int mw_command_report(const struct mw_options *options)
{
    struct mw_evidence evidence;
    mw_evidence_init(&evidence);
    struct mw_error *error = read_operands(options, mw_recording_read, &evidence);
    int status = error ? mw_fail(error) : mw_answer(&evidence, options);
    mw_evidence_deinit(&evidence);
    return status;
}

int mw_command_pack(const struct mw_options *options)
{
    struct mw_evidence evidence;
    mw_evidence_init(&evidence);
    struct mw_error *error = read_operands(options, mw_recording_pack, &evidence);
    mw_evidence_deinit(&evidence);
    return error ? mw_fail(error) : MW_EXIT_ANSWERED;
}
