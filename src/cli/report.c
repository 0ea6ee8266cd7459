/* memwhy report and memwhy pack. */
#include "base/clock.h"
#include "base/file.h"
#include "base/progress.h"
#include "cli/commands.h"
#include "cli/job.h"
#include "sources/recording/recording.h"

static bool is_any_live(const mw_word_list *paths)
{
    bool is_live = false;
    mw_vec_each (path, paths)
        is_live = is_live || mw_recording_is_live(*path);
    return is_live;
}

static int answer_once(const struct mw_options *options, enum mw_occasion occasion)
{
    struct mw_evidence evidence;
    mw_evidence_init(&evidence);
    if (occasion == MW_FINAL)
        mw_progress_begin();
    mw_autovec mw_judgements outlines = {0};
    struct mw_error *error = mw_job_read(options, &evidence, &outlines);
    if (occasion == MW_FINAL)
        mw_progress_end();
    const int status = error ? mw_fail(error) : mw_answer(&evidence, &outlines, options, occasion);
    mw_evidence_deinit(&evidence);
    return status;
}

int mw_command_report(const struct mw_options *options)
{
    int status = MW_EXIT_ANSWERED;
    while (options->watch && status != MW_EXIT_UNUSABLE && is_any_live(&options->operands)) {
        const uint64_t start = mw_now();
        status = answer_once(options, MW_INTERIM);
        /* Reading a large recording must not take a whole processor from the program. */
        const uint64_t next = mw_now() + mw_max(options->interval ?: MW_SECOND, mw_now() - start);
        while (mw_now() < next && is_any_live(&options->operands))
            mw_sleep(mw_min(next - mw_min(mw_now(), next), 200 * MW_MILLISECOND));
    }
    if (status != MW_EXIT_UNUSABLE)
        status = answer_once(options, MW_FINAL);
    return status;
}

int mw_command_pack(const struct mw_options *options)
{
    int status = MW_EXIT_ANSWERED;
    mw_vec_each (path, &options->operands) {
        struct mw_evidence evidence;
        mw_evidence_init(&evidence);
        mw_progress_begin();
        struct mw_symbolizer *symbolizer = mw_symbolizer_create(options->debug_folders.items);
        struct mw_error *error = mw_recording_pack(*path, symbolizer, &evidence);
        mw_symbolizer_destroy(symbolizer);
        mw_progress_end();
        status = error ? mw_fail(error) : status;
        mw_evidence_deinit(&evidence);
    }
    return status;
}
