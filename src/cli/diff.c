/* memwhy diff. */
#include <unistd.h>

#include "base/progress.h"
#include "base/text.h"
#include "cli/commands.h"
#include "sources/recording/recording.h"
#include "verdict/diagnose.h"

/* `ends_ret` gets the number of processes after each side. */
static struct mw_error *read_sides(const struct mw_options *options, struct mw_evidence *evidence,
                                   size_t *ends_ret)
{
    struct mw_symbolizer *symbolizer = mw_symbolizer_create(options->debug_folders.items);
    struct mw_error *error = NULL;
    mw_progress_begin();
    for (int side = 0; side < MW_SIDE_COUNT && !error; side++) {
        error = mw_recording_read(options->operands.items[side], symbolizer, evidence);
        ends_ret[side] = evidence->processes.count;
    }
    mw_progress_end();
    mw_symbolizer_destroy(symbolizer);
    return error;
}

/* One side's processes as though they were all. It owns nothing. */
static struct mw_evidence side_of(const struct mw_evidence *evidence, const size_t *ends, int side)
{
    const size_t first = side ? ends[side - 1] : 0;
    return (struct mw_evidence){
        .processes = {evidence->processes.items + first, ends[side] - first}};
}

static int64_t peak_growth(const struct mw_process *old, const struct mw_process *new)
{
    return mw_growth(mw_process_peak(old), mw_process_peak(new));
}

/* Another pair of the same rank and program takes over if it has grown by more. */
static void prefer_most_grown(const struct mw_evidence *older, const struct mw_evidence *newer,
                              struct mw_difference *difference)
{
    const struct mw_process **pair = difference->processes;
    mw_process_list olds = mw_processes_by_peak(older);
    mw_vec_each (new, &newer->processes) {
        mw_vec_each (each, &olds) {
            const struct mw_process *old = *each;
            if (old->program != new->program || old->rank != new->rank)
                continue;
            const int64_t growth = peak_growth(old, new);
            if (growth > mw_max(peak_growth(pair[MW_OLD], pair[MW_NEW]), (int64_t)MW_MIB) &&
                mw_percent((uint64_t)growth, mw_process_peak(old) ?: 1) > difference->tolerance)
                pair[MW_OLD] = old, pair[MW_NEW] = new;
            break;
        }
    }
    mw_vec_deinit(&olds);
}

static struct mw_error *choose(const struct mw_evidence *evidence, const struct mw_options *options,
                               const size_t *ends, struct mw_difference *difference)
{
    bool has_domain = !options->domain;
    for (int side = MW_NEW; side >= MW_OLD; side--) {
        const struct mw_evidence part = side_of(evidence, ends, side);
        const struct mw_process *process =
            options->process ? mw_process_named(&part, options->process) : mw_evidence_focus(&part);
        if (!process)
            return mw_error_create("%s has no process '%s'", options->operands.items[side],
                                   options->process);
        const char *program = side == MW_OLD ? difference->processes[MW_NEW]->program : NULL;
        if (!options->process && program && program != process->program)
            process = mw_process_named(&part, program) ?: process;
        difference->processes[side] = process;
        difference->gravest[side] = options->process ? process : mw_gravest(&part, process);
        has_domain = has_domain || mw_process_domain(process, options->domain);
    }
    return has_domain ? NULL
                      : mw_error_create("neither recording has a domain '%s'", options->domain);
}

static int compare(struct mw_evidence *evidence, const struct mw_options *options,
                   const size_t *ends)
{
    mw_diagnose(evidence, options->allocators.items);
    struct mw_difference difference = {
        .domain = options->domain, .moment = options->tree.moment, .tolerance = options->tolerance};
    struct mw_error *error = choose(evidence, options, ends, &difference);
    if (error)
        return mw_fail(error);
    const struct mw_evidence older = side_of(evidence, ends, MW_OLD);
    const struct mw_evidence newer = side_of(evidence, ends, MW_NEW);
    if (!options->process && !options->domain)
        prefer_most_grown(&older, &newer, &difference);
    mw_diagnose_difference(evidence, options->allocators.items, &difference);
    int status = mw_gate(evidence, &newer, options, MW_FINAL);
    if (status == MW_EXIT_ANSWERED && difference.has_grown &&
        options->fail_on >> MW_VERDICT_GROWING & 1)
        status = MW_EXIT_VERDICT_MATCHED;
    if (status != MW_EXIT_UNUSABLE) {
        const struct mw_view view =
            mw_view_for(evidence, options, mw_output_path(options) ? -1 : STDOUT_FILENO);
        mw_autobuffer out = {0};
        (options->format == MW_JSON ? mw_render_difference_json
                                    : mw_render_difference)(&view, &difference, &out);
        if ((error = mw_write_output(options, &out)))
            status = mw_fail(error);
    }
    mw_difference_deinit(&difference);
    return status;
}

int mw_command_diff(const struct mw_options *options)
{
    struct mw_evidence evidence;
    mw_evidence_init(&evidence);
    size_t ends[MW_SIDE_COUNT] = {0};
    struct mw_error *error = read_sides(options, &evidence, ends);
    const int status = error ? mw_fail(error) : compare(&evidence, options, ends);
    mw_evidence_deinit(&evidence);
    return status;
}
