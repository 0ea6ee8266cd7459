/* The threads of a core dump. All were stopped, so one look is enough. */
#include <signal.h>

#include "sources/process/blocker.h"
#include "sources/process/core_file.h"
#include "sources/process/process.h"
#include "symbols/lines.h"

/* Reads the tid from struct pthread, since gdb may have run outside the pid namespace. */
static uint32_t own_tid_of(struct mw_core *core, const struct elf_prstatus *status)
{
    const uint64_t address =
        mw_tid_address(&core->target, mw_handle_of((const void *)status->pr_reg));
    return mw_target_u32(&core->target, address) ?: (uint32_t)status->pr_pid;
}

static void record_owner(const struct mw_core *core, const mw_ids *own_tids, uint32_t own_tid,
                         struct mw_sighting *sighting)
{
    sighting->owner = sighting->is_shared ? MW_OWNER_ALIVE : MW_OWNER_ENDED;
    sighting->owner_tid = own_tid == MW_ENDED_THREAD ? 0 : own_tid;
    for (size_t i = 0; i < own_tids->count; i++) {
        if (own_tids->items[i] == own_tid) {
            sighting->owner = MW_OWNER_ALIVE;
            sighting->owner_tid = (uint32_t)core->threads.items[i].pr_pid;
        }
    }
}

static void read_threads(struct mw_core *core, const struct mw_inspection *inspection,
                         struct mw_threads *ret)
{
    struct mw_python python;
    mw_python_init(&python, &core->target);
    mw_autovec mw_ids own_tids = {0};
    mw_vec_each (status, &core->threads)
        mw_vec_push(&own_tids, own_tid_of(core, status));
    for (size_t i = 0; i < own_tids.count; i++) {
        const struct elf_prstatus *status = &core->threads.items[i];
        const struct user_regs_struct *raw = (const void *)status->pr_reg;
        struct mw_capture capture = {own_tids.items[i], mw_registers_of(raw), mw_syscall_of(raw)};
        mw_capture_copy(&capture, &python);
        mw_capture_unwind(&capture, &core->target);
        ret->complete &= capture.memory.size != 0;
        struct mw_thread *thread = mw_vec_push(
            &ret->all,
            {.tid = (uint32_t)status->pr_pid,
             .stack = mw_capture_resolve(&capture, &python, inspection->with_interpreter)});
        const struct mw_blocker blocker = mw_blocker_of(&capture, &python);
        mw_blocker_describe(&blocker, &core->target, thread);
        thread->sighting.motion = blocker.wait ? MW_STILL : MW_MOVES;
        const uint32_t owner = mw_blocker_owner(&blocker, &python).tid;
        if (owner)
            record_owner(core, &own_tids, owner, &thread->sighting);
        mw_capture_deinit(&capture);
    }
    mw_python_deinit(&python);
}

static void add_process(struct mw_core *core, const struct mw_inspection *inspection)
{
    struct mw_stacks *stacks = &inspection->evidence->stacks;
    struct mw_threads *threads = mw_zalloc(1, sizeof *threads);
    *threads = (struct mw_threads){.has_sightings = true, .complete = true};
    read_threads(core, inspection, threads);
    mw_read_lines(stacks, 1, &(struct mw_source_place){"", ".", core->date});
    struct mw_process *process = mw_core_add_process(core, inspection->evidence);
    process->threads = threads;
    /* If the signaled thread was waiting, the signal was sent to get the dump: it is not a
     * crash. */
    const int signal = core->threads.items[0].pr_cursig;
    if ((signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE ||
         signal == SIGABRT) &&
        threads->all.count && !threads->all.items[0].sighting.wait) {
        process->ending = MW_SIGNALED;
        process->end_code = (uint32_t)signal;
    }
}

struct mw_error *mw_inspect_core(const struct mw_inspection *inspection, const char *path)
{
    struct mw_core core;
    struct mw_error *error =
        mw_core_init(&core, path, inspection->evidence, inspection->symbolizer);
    if (!error)
        add_process(&core, inspection);
    mw_core_deinit(&core);
    return error;
}
