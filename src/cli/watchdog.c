#include "cli/watchdog.h"

#include "base/clock.h"
#include "base/file.h"
#include "cli/commands.h"
#include "sources/process/process.h"
#include "sources/recording/ledgers.h"
#include "sources/recording/stall.h"
#include "sources/recording/stub.h"
#include "verdict/diagnose.h"

enum { SAMPLES_PER_PERIOD = 8, QUIET_PERCENT = 3 };

/* The kernel counts processor time in steps of this size, in two columns. */
#define TICKS (20 * MW_MILLISECOND)

void mw_watchdog_init(struct mw_watchdog *watchdog, const struct mw_options *options,
                      const char *folder, uint32_t pid)
{
    const uint64_t now = mw_now();
    *watchdog = (struct mw_watchdog){options,
                                     folder,
                                     pid,
                                     now,
                                     now,
                                     now,
                                     .silent_time = now,
                                     .quiet_time = now,
                                     .is_done = !options->hang_after};
}

static void add_if_alive(const char *ledger, void *pids)
{
    struct mw_ledger_header header;
    if (mw_ledger_read_header(ledger, &header) && !header.has_exit_status &&
        !mw_ids_have(pids, (uint32_t)header.pid) && header.birth &&
        mw_birth_of(header.pid) == header.birth)
        mw_vec_push((mw_ids *)pids, (uint32_t)header.pid);
}

/* One whose parent has left is still known by its ledger. */
static mw_ids list_family(const struct mw_watchdog *watchdog)
{
    mw_ids pids = {0};
    mw_vec_push(&pids, watchdog->pid);
    (void)!mw_ledgers_visit(watchdog->folder, add_if_alive, &pids);
    mw_add_descendants(&pids);
    return pids;
}

static void sample(struct mw_watchdog *watchdog, const mw_ids *pids, uint64_t now)
{
    const struct mw_activity fresh = mw_activity_of(pids);
    if (fresh.traffic != watchdog->activity.traffic ||
        fresh.page_faults != watchdog->activity.page_faults) {
        watchdog->silent_time = now;
        watchdog->has_told = false;
    }
    if (watchdog->silent_time == now ||
        fresh.processor_time - watchdog->quiet_work >
            (now - watchdog->quiet_time) / 100 * QUIET_PERCENT + TICKS) {
        watchdog->quiet_time = now;
        watchdog->quiet_work = fresh.processor_time;
    }
    watchdog->activity = fresh;
    watchdog->sample_time = now;
}

/* MPI, CUDA and spin locks wait at full speed. */
static bool waits_busily(const struct mw_evidence *evidence)
{
    mw_vec_each (process, &evidence->processes)
        mw_vec_each (thread, &process->threads->all)
            if (thread->role == MW_BLOCKED &&
                (!thread->sighting.wait || !mw_waits_for_lock(thread)))
                return true;
    return false;
}

static void tell(const struct mw_watchdog *watchdog, const struct mw_evidence *evidence)
{
    const struct mw_view view = mw_view_for(evidence, watchdog->options, STDERR_FILENO);
    mw_autobuffer out = {0};
    mw_buffer_printf(&out, "memwhy: after %s the program has stalled. It is left running.\n",
                     mw_time(mw_now() - watchdog->start_time));
    mw_render_summary(&view, NULL, &out);
    (void)!mw_fd_write(STDERR_FILENO, out.bytes, out.size);
}

/* While the program is active, only a deadlock is of interest, and that needs no thread stopped. */
static void look(struct mw_watchdog *watchdog, const mw_ids *pids, bool is_silent, bool is_quiet)
{
    struct mw_evidence evidence;
    mw_evidence_init(&evidence);
    const struct mw_inspection inspection = {
        &evidence,
        mw_symbolizer_create(watchdog->options->debug_folders.items),
        MW_USUAL_WATCH,
        true,
        watchdog->options->interpreter_frames,
        !is_silent};
    mw_error_destroy(mw_inspect_processes(&inspection, pids)); /* the evidence has it as a gap */
    mw_symbolizer_destroy(inspection.symbolizer);
    mw_diagnose(&evidence, watchdog->options->allocators.items);
    watchdog->is_done = evidence.verdict == MW_VERDICT_DEADLOCK;
    if (watchdog->is_done ||
        (evidence.processes.count && (is_quiet || (is_silent && waits_busily(&evidence))))) {
        watchdog->has_told = true;
        mw_stall_save(&evidence, watchdog->folder, mw_now() - watchdog->start_time);
        if (!watchdog->options->quiet)
            tell(watchdog, &evidence);
    }
    mw_evidence_deinit(&evidence);
    watchdog->look_time = mw_now();
}

uint64_t mw_watchdog_check(struct mw_watchdog *watchdog)
{
    const uint64_t period = watchdog->options->hang_after;
    const uint64_t gap = mw_max(period / SAMPLES_PER_PERIOD, TICKS);
    const uint64_t now = mw_now();
    if (watchdog->is_done)
        return UINT64_MAX;
    if (now - watchdog->sample_time < gap)
        return watchdog->sample_time + gap - now;
    mw_ids pids = list_family(watchdog);
    sample(watchdog, &pids, now);
    const bool is_silent = !watchdog->has_told && now - watchdog->silent_time >= period;
    const bool is_quiet = is_silent && now - watchdog->quiet_time >= period;
    if (is_quiet || now - watchdog->look_time >= period)
        look(watchdog, &pids, is_silent, is_quiet);
    mw_vec_deinit(&pids);
    return gap;
}
