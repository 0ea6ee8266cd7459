/* A small job is held whole. Of a large one each recording is diagnosed by itself and kept in
 * outline, and then the two that the answer is about are read again. */
#include "cli/job.h"

#include <sys/stat.h>

#include "analysis/outline.h"
#include "base/progress.h"
#include "base/text.h"
#include "sources/recording/recording.h"
#include "verdict/diagnose.h"

/* A recording takes up to some 30 times its size. That of an unfinished one is not known. */
enum { MOST_WHOLE = 64, MOST_WHOLE_BYTES = 16 << 20, UNFINISHED_BYTES = 1 << 20 };

struct job {
    const struct mw_options *options;
    struct mw_symbolizer *symbolizer;
    struct mw_evidence *evidence;
};

static bool is_small(const mw_word_list *paths)
{
    uint64_t bytes = 0;
    struct stat status;
    mw_vec_each (path, paths)
        if (stat(*path, &status) == 0)
            bytes += status.st_size == sizeof(struct mw_stub) ? UNFINISHED_BYTES
                                                              : (uint64_t)status.st_size;
    return paths->count <= 2 || (paths->count <= MOST_WHOLE && bytes <= MOST_WHOLE_BYTES);
}

static struct mw_error *read_outline(const struct job *job, const char *path)
{
    struct mw_evidence whole;
    mw_evidence_init(&whole);
    struct mw_symbolizer *symbolizer = mw_symbolizer_create(job->options->debug_folders.items);
    struct mw_error *error = mw_recording_read(path, symbolizer, &whole);
    mw_symbolizer_destroy(symbolizer);
    if (!error) {
        mw_diagnose(&whole, job->options->allocators.items);
        mw_outline_add(job->evidence, &whole, job->options->allocators.items);
    }
    mw_evidence_deinit(&whole);
    return error;
}

static struct mw_error *read_one(const struct job *job, const char *path, bool is_whole)
{
    struct mw_evidence *evidence = job->evidence;
    const size_t first = evidence->processes.count;
    struct mw_error *error =
        is_whole ? mw_recording_read(path, job->symbolizer, evidence) : read_outline(job, path);
    while (error && evidence->processes.count > first)
        mw_process_deinit(&evidence->processes.items[--evidence->processes.count]);
    for (size_t i = first; i < evidence->processes.count && job->options->operands.count > 1; i++)
        evidence->processes.items[i].source = mw_intern(&evidence->stacks, path);
    return error;
}

/* Its processes keep their position. If it cannot be read again, the outline stays. */
static void fill_in(const struct job *job, const char *source)
{
    struct mw_evidence *evidence = job->evidence;
    const size_t count = evidence->processes.count;
    mw_vec_each (path, &job->options->operands)
        if (source && mw_intern(&evidence->stacks, *path) == source &&
            evidence->processes.count == count)
            mw_error_destroy(read_one(job, *path, true));
    if (evidence->processes.count == count)
        return;
    __typeof__(evidence->processes) merged = {0};
    bool is_placed = false;
    for (struct mw_process *process = evidence->processes.items;
         process < evidence->processes.items + count; process++) {
        if (process->source != source) {
            mw_vec_push(&merged, *process);
            continue;
        }
        mw_process_deinit(process);
        for (size_t i = count; !is_placed && i < evidence->processes.count; i++)
            mw_vec_push(&merged, evidence->processes.items[i]);
        is_placed = true;
    }
    mw_vec_deinit(&evidence->processes);
    evidence->processes = merged;
}

static void fill_in_subjects(const struct job *job)
{
    struct mw_evidence *evidence = job->evidence;
    mw_diagnose(evidence, job->options->allocators.items);
    const char *wanted = job->options->process;
    const struct mw_process *chosen = wanted ? mw_process_named(evidence, wanted) : NULL;
    const char *focus = (chosen ?: evidence->focus)->source;
    const char *peer = evidence->peer ? evidence->peer->source : NULL;
    evidence->findings.count = 0;
    evidence->focus = evidence->peer = NULL;
    evidence->headline = NULL;
    fill_in(job, focus);
    fill_in(job, peer == focus ? NULL : peer);
}

struct mw_error *mw_job_read(const struct mw_options *options, struct mw_evidence *evidence)
{
    const struct job job = {options, mw_symbolizer_create(options->debug_folders.items), evidence};
    const mw_word_list *paths = &options->operands;
    const bool is_whole = is_small(paths);
    struct mw_error *first_error = NULL;
    mw_vec_each (path, paths) {
        mw_progress("reading recordings", (uint64_t)(path - paths->items), paths->count);
        struct mw_error *error = read_one(&job, *path, is_whole);
        if (error)
            mw_evidence_gap(evidence, MW_UNREADABLE_FINDING, NULL, "Left out: %s.", error->message);
        if (first_error)
            mw_error_destroy(error);
        first_error = first_error ?: error;
    }
    if (evidence->processes.count && !is_whole)
        fill_in_subjects(&job);
    mw_symbolizer_destroy(job.symbolizer);
    if (!evidence->processes.count)
        return first_error;
    mw_error_destroy(first_error);
    return NULL;
}
