#include "sources/graph/snapshot.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/procfs.h"
#include "base/text.h"
#include "catalog/runtimes.h"
#include "sources/graph/look.h"
#include "sources/process/identity.h"
#include "sources/recording/smaps.h"
#include "symbols/mentions.h"

struct snapshots {
    const struct mw_snapshot_request *request;
    struct mw_looker looker;
    uint64_t start_time;
};

struct subject {
    struct snapshots *snapshots;
    struct mw_task task;
    size_t position; /* in the evidence */
    int memory;
    struct mw_baseline baseline;
    struct mw_ledger_header totals; /* what the probe would have counted, for the survey */
};

static struct mw_process *process_of(const struct subject *subject)
{
    return &subject->snapshots->request->evidence->processes.items[subject->position];
}

static void set_domains(const struct mw_scan *scan, struct mw_stacks *texts,
                        struct mw_process *process)
{
    process->domains.count = 0;
    mw_vec_each (found, &scan->domains)
        if (found->holding.blocks)
            mw_vec_push(&process->domains,
                        {mw_intern(texts, found->name), {{found->holding, found->holding}}});
}

static bool is_other_malloc(struct mw_target *target, const struct mw_mapping *mapping)
{
    const struct mw_module *module = mapping->module;
    return mw_has_other_malloc(module) && !mw_equal(module->name, MW_PROBE_NAME) &&
           (module != mw_module_at(target, target->program_address) ||
            !mw_module_find(module, "__libc_malloc", NULL));
}

static void note_unseen_heaps(const struct mw_scan *scan, struct mw_evidence *evidence,
                              struct mw_process *process)
{
    mw_vec_each (mapping, &scan->target->mappings) {
        const struct mw_runtime *runtime =
            mapping->path && !process->runtime ? mw_runtime_in(mapping->path, NULL, 0) : NULL;
        if (runtime)
            process->runtime = mw_intern(&evidence->stacks, runtime->name);
        if (is_other_malloc(scan->target, mapping))
            mw_evidence_gap(evidence, "own-allocator", "`memwhy run` can record them.",
                            "The malloc of %s is not glibc's, so its blocks were not found.",
                            mapping->module->name);
    }
}

static void take_result(const struct mw_scan *scan, const struct mw_paths *paths, void *context)
{
    struct subject *subject = context;
    const struct mw_snapshot_request *request = subject->snapshots->request;
    set_domains(scan, &request->evidence->stacks, process_of(subject));
    note_unseen_heaps(scan, request->evidence, process_of(subject));
    subject->totals = (struct mw_ledger_header){
        .has_libc_malloc = scan->domains.items[MW_FOUND_HEAP].holding.blocks != 0,
        .heap_bytes = scan->domains.items[MW_FOUND_HEAP].holding.bytes,
        .mmap_bytes = scan->domains.items[MW_FOUND_MMAP].holding.bytes,
        .mapped_heap_bytes = (int64_t)scan->mapped_chunk_bytes};
    if (request->interval && !scan->baseline)
        mw_baseline_init(&subject->baseline, scan, paths);
}

static void add_survey(const struct subject *subject, uint64_t time)
{
    struct mw_process *process = process_of(subject);
    mw_autobuffer smaps = mw_task_file(subject->task.tid, "smaps");
    mw_autobuffer status = mw_task_file(subject->task.tid, "status");
    process->peak_resident_bytes = mw_proc_size(mw_buffer_text(&status), "VmHWM:");
    if (smaps.size)
        mw_smaps_divide(smaps.bytes, subject->memory, &subject->totals, true, &(uint64_t){0},
                        mw_vec_push(&process->surveys, {time}));
}

static void find_lines(struct mw_stacks *texts, const struct mw_source_place *places, size_t count,
                       struct mw_look *look)
{
    mw_vec_each (keeper, &look->keepers)
        for (size_t i = 0; i < count && !keeper->use; i++)
            mw_find_mentions(texts, &places[i], keeper);
}

static struct mw_error *look_at(struct subject *subject)
{
    struct snapshots *snapshots = subject->snapshots;
    struct mw_stacks *texts = &snapshots->request->evidence->stacks;
    struct mw_process *process = process_of(subject);
    struct mw_look_request request = {subject->task.pid, .texts = texts, .context = subject,
                                      .baseline = process->looks.count ? &subject->baseline : NULL,
                                      .on_result = take_result};
    const uint64_t time = mw_now() - snapshots->start_time;
    struct mw_look look;
    struct mw_error *cause = mw_look_at(&snapshots->looker, &request, &look);
    if (cause || !look.pause_time || !mw_task_read(subject->task.tid, &(struct mw_task){0})) {
        struct mw_error *error = mw_error_create(
            "cannot look at process %u%s: %s", subject->task.pid,
            process->looks.count ? " again" : "", cause ? cause->message : "it has ended");
        mw_error_destroy(cause);
        mw_look_deinit(&look);
        return error;
    }
    process->end_time = look.time = time;
    add_survey(subject, time);
    struct mw_source_place places[MW_SOURCE_PLACES];
    mw_find_source_places(&subject->task, &snapshots->looker.scratch.stacks, places);
    find_lines(texts, places, MW_SOURCE_PLACES, mw_vec_push(&process->looks, look));
    return NULL;
}

/* Adds the process to the evidence, unless it fails. */
static struct mw_error *look_first(struct subject *subject)
{
    struct mw_evidence *evidence = subject->snapshots->request->evidence;
    struct mw_error *error = mw_open_memory(&subject->task, MW_RUN_ALTERNATIVE, &subject->memory);
    if (error)
        return error;
    subject->position = evidence->processes.count;
    mw_add_running_process(&subject->task, evidence)->seen = MW_SEEN_IN_SNAPSHOT;
    if ((error = look_at(subject))) {
        mw_process_deinit(&evidence->processes.items[--evidence->processes.count]);
        mw_baseline_deinit(&subject->baseline);
        mw_close_at(&subject->memory);
    }
    return error;
}

static bool is_listed(const struct mw_evidence *evidence, uint32_t pid)
{
    mw_vec_each (process, &evidence->processes)
        if (process->pid == pid)
            return true;
    return false;
}

static void look_again(struct subject *subject)
{
    const struct mw_snapshot_request *request = subject->snapshots->request;
    const uint64_t first_time = subject->snapshots->start_time + process_of(subject)->end_time;
    mw_sleep(mw_rest(first_time + request->interval, mw_now()));
    struct mw_error *error = look_at(subject);
    if (error)
        mw_note_unread(request->evidence, error);
    mw_error_destroy(error);
}

static void finish(struct snapshots *snapshots)
{
    mw_vec_each (gap, &snapshots->looker.scratch.gaps)
        mw_evidence_gap(snapshots->request->evidence, gap->kind, gap->advice, "%s", gap->summary);
    mw_looker_deinit(&snapshots->looker);
}

struct mw_error *mw_snapshot_processes(const struct mw_snapshot_request *request,
                                       const mw_ids *named)
{
    mw_autovec mw_ids pids = {0};
    mw_vec_each (pid, named)
        mw_vec_push(&pids, *pid);
    if (request->with_descendants)
        mw_add_descendants(&pids);
    struct snapshots snapshots = {request, .start_time = mw_now()};
    mw_looker_init(&snapshots.looker, request->debug_folders);
    mw_autovec MW_VEC(struct subject) subjects = {0};
    struct mw_error *first_error = NULL;
    for (size_t i = 0; i < pids.count; i++) {
        struct subject subject = {&snapshots};
        struct mw_error *error = mw_find_process(pids.items[i], &subject.task);
        const bool is_gone_descendant = error && i >= named->count;
        if (!error && !is_listed(request->evidence, subject.task.pid) &&
            !(error = look_first(&subject)))
            mw_vec_push(&subjects, subject);
        if (error && !is_gone_descendant)
            mw_note_unread(request->evidence, error);
        mw_error_destroy(first_error ? error : NULL);
        first_error = first_error ?: error;
    }
    mw_vec_each (subject, &subjects) {
        if (request->interval)
            look_again(subject);
        mw_baseline_deinit(&subject->baseline);
        mw_close_at(&subject->memory);
    }
    finish(&snapshots);
    mw_error_destroy(subjects.count ? first_error : NULL);
    return subjects.count ? NULL : first_error;
}

struct mw_error *mw_snapshot_core(const struct mw_snapshot_request *request, const char *path)
{
    struct snapshots snapshots = {request};
    mw_looker_init(&snapshots.looker, request->debug_folders);
    struct mw_stacks *texts = &request->evidence->stacks;
    struct mw_core core;
    struct mw_error *error =
        mw_core_init(&core, path, &snapshots.looker.scratch, snapshots.looker.symbolizer);
    if (!error) {
        struct subject subject = {&snapshots, .position = request->evidence->processes.count};
        struct mw_process *process = mw_core_add_process(&core, request->evidence);
        process->seen = MW_SEEN_IN_SNAPSHOT;
        struct mw_look_request asked = {
            .texts = texts, .context = &subject, .on_result = take_result};
        struct mw_look *look = mw_vec_push(&process->looks, {0});
        error = mw_look_at_core(&core, &asked, look);
        find_lines(texts, &(struct mw_source_place){"", ".", core.date}, 1, look);
    }
    mw_core_deinit(&core);
    finish(&snapshots);
    return error;
}
