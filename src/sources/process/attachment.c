#include "sources/process/attachment.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "ledger/layout.h"
#include "sources/process/identity.h"
#include "sources/process/pause.h"
#include "sources/process/seccomp.h"
#include "sources/process/visibility.h"

#define ATTACH_PATIENCE (20 * MW_SECOND)
#define DETACH_PATIENCE (5 * MW_SECOND)

static struct mw_error *refuse(const struct mw_attacher *attacher, const char *cause)
{
    const uint32_t pid = attacher->borrower.task.pid;
    return mw_error_create("cannot attach to process %u: %s; `memwhy keepers %u` only reads it",
                           pid, cause, pid);
}

/* Consumes `cause`, which may be NULL. */
static struct mw_error *refuse_for(const struct mw_attacher *attacher, struct mw_error *cause)
{
    struct mw_error *error = cause ? refuse(attacher, cause->message) : NULL;
    mw_error_destroy(cause);
    return error;
}

static bool read_attachment(struct mw_attacher *attacher)
{
    return mw_task_read_memory(attacher->borrower.task.tid, attacher->attachment_address,
                               &attacher->attachment,
                               sizeof attacher->attachment) == sizeof attacher->attachment &&
           attacher->attachment.version == MW_LEDGER_VERSION;
}

static const struct mw_module *find_probe(struct mw_attacher *attacher)
{
    const struct mw_module *probe =
        mw_borrower_module(&attacher->borrower, MW_PATTERNS(MW_PROBE_NAME));
    attacher->attach = mw_module_find(probe, MW_ATTACH_SYMBOL, NULL);
    attacher->attachment_address = mw_module_find(probe, MW_ATTACHMENT_SYMBOL, NULL);
    return probe;
}

/* An earlier memwhy may have been killed while it loaded the probe, which then has no version yet.
 */
static const char *objection_to_probe(struct mw_attacher *attacher)
{
    const struct mw_module *probe = find_probe(attacher);
    if (!probe)
        return NULL;
    attacher->probe_path = mw_target_mapping(&attacher->borrower.target, probe->start)->path;
    const bool is_ours = read_attachment(attacher);
    if (!attacher->attach || (is_ours && attacher->attachment.is_preloaded))
        return "memwhy has been recording it since its start";
    return is_ours || !attacher->attachment.version
               ? NULL
               : "it has the probe of another version of memwhy";
}

static const char *objection_to_libc(struct mw_attacher *attacher)
{
    struct mw_borrower *borrower = &attacher->borrower;
    const struct mw_module *libc =
        mw_borrower_module(borrower, MW_PATTERNS("libc.so.6", "libc-2*"));
    if (!libc)
        return mw_borrower_module(borrower, MW_PATTERNS("ld-musl*", "libc.*", "ld-uClibc*"))
                   ? "its C library is not glibc"
                   : "it is statically linked";
    if (mw_module_find(mw_module_at(&borrower->target, borrower->target.program_address), "malloc",
                       NULL))
        return "it has its own allocator linked in";
    attacher->dlopen =
        mw_module_find(libc, "dlopen", NULL) ?: mw_module_find(libc, "__libc_dlopen_mode", NULL);
    return attacher->dlopen && mw_borrower_prepare(borrower, libc)
               ? NULL
               : "its C library is not a glibc that memwhy knows";
}

static const char *objection_to_state(const struct mw_task *task)
{
    mw_autobuffer status = mw_task_file(task->tid, "status");
    const char *features = strstr(mw_buffer_text(&status), "\nx86_Thread_features:");
    if (features && memmem(features, strcspn(features + 1, "\n") + 1, "shstk", strlen("shstk")))
        return "it has a shadow stack, which allows no call from outside";
    if (task->own_tid != task->tid)
        return "it is in another container; run memwhy inside that";
    return task->state == 'T' ? "it is stopped; let it go on first, as with `kill -CONT`" : NULL;
}

struct mw_error *mw_attacher_init(struct mw_attacher *attacher, const struct mw_task *task,
                                  const char *probe_path)
{
    mw_autofree char *folder = mw_format("/proc/%u", task->pid);
    *attacher =
        (struct mw_attacher){.lock = open(folder, O_RDONLY | O_CLOEXEC), .probe_path = probe_path};
    mw_evidence_init(&attacher->scratch);
    mw_borrower_init(&attacher->borrower, task, &attacher->scratch, mw_symbolizer_create(NULL));
    mw_autoclose int memory = -1;
    struct mw_error *error = mw_open_memory(task, MW_RUN_ALTERNATIVE, &memory);
    if (error)
        return error;
    if (flock(attacher->lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return refuse(attacher, "another memwhy is attached to it");
    const char *objection = objection_to_probe(attacher);
    objection = objection ?: objection_to_libc(attacher);
    objection = objection ?: objection_to_state(task);
    objection = objection ?: mw_seccomp_objection(task->pid);
    if (objection)
        return refuse(attacher, objection);
    return attacher->attach ? NULL : refuse_for(attacher, mw_check_visible(task, probe_path, R_OK));
}

void mw_attacher_deinit(struct mw_attacher *attacher)
{
    struct mw_symbolizer *symbolizer = attacher->borrower.target.symbolizer;
    mw_borrower_deinit(&attacher->borrower);
    mw_symbolizer_destroy(symbolizer);
    mw_evidence_deinit(&attacher->scratch);
    mw_close_at(&attacher->lock);
}

struct drain {
    const struct mw_attacher *attacher;
    const struct mw_module *probe;
    mw_ids outside; /* the threads that have been seen outside the probe */
};

static bool is_in_probe(const struct drain *drain, struct mw_registers registers)
{
    return registers.values[MW_PC] >= drain->probe->start &&
           registers.values[MW_PC] < drain->probe->end;
}

static void note_if_outside(const struct mw_pause *pause, void *context)
{
    struct drain *drain = context;
    uint8_t mode = 0;
    mw_task_read_memory(
        pause->tid, pause->stop.thread_pointer + (uint64_t)drain->attacher->attachment.mode_offset,
        &mode, sizeof mode);
    if (!mode && !is_in_probe(drain, mw_registers_of(&pause->stop.raw)))
        mw_vec_push(&drain->outside, pause->tid);
}

/* Neither a hook nor an allocator waits for input or output, so such a thread need not be stopped.
 */
static bool waits_outside(const struct drain *drain, uint32_t tid)
{
    struct mw_syscall call;
    struct mw_registers registers;
    if (!mw_task_read_syscall(tid, &call, &registers) || is_in_probe(drain, registers))
        return false;
    const struct mw_syscall_kind kind = mw_syscall_kind(&call);
    return kind.if_stopped == MW_STOP_EINTR || kind.wait == MW_WAIT_INPUT ||
           kind.wait == MW_WAIT_OUTPUT || (kind.wait == MW_WAIT_KERNEL && kind.takes_descriptor);
}

/* Ends the recording. A thread that is outside the probe after that will not touch its tables
 * again, so each has to be seen there only once. */
static struct mw_error *stop_recording(struct mw_attacher *attacher, uint64_t patience)
{
    const struct mw_task *task = &attacher->borrower.task;
    mw_task_write_memory(task->tid, attacher->attachment.stopped_address, &(uint8_t){1}, 1);
    mw_task_write_memory(task->tid, attacher->attachment.image_address, &(uint32_t){0},
                         sizeof(uint32_t));
    struct drain drain = {attacher, mw_module_at(&attacher->borrower.target, attacher->attach)};
    mw_autovec mw_tasks tasks = mw_list_threads(task->pid);
    mw_autovec MW_VEC(struct mw_pause) pauses = {0};
    for (const uint64_t deadline = mw_now() + patience;; mw_sleep(MW_MILLISECOND / 4)) {
        pauses.count = 0;
        mw_vec_each (thread, &tasks) {
            if (mw_ids_have(&drain.outside, thread->tid))
                continue;
            if (!drain.probe || !mw_task_read(thread->tid, &(struct mw_task){0}) ||
                waits_outside(&drain, thread->tid))
                mw_vec_push(&drain.outside, thread->tid);
            else
                mw_vec_push(&pauses, {thread->tid});
        }
        if (!pauses.count || mw_now() > deadline)
            break;
        mw_pause_threads(pauses.items, pauses.count, note_if_outside, &drain);
    }
    mw_vec_deinit(&drain.outside);
    return pauses.count
               ? mw_error_create("its thread %u has not been seen outside an allocation call",
                                 pauses.items->tid)
               : NULL;
}

static struct mw_error *load_probe(struct mw_attacher *attacher)
{
    struct mw_borrower *borrower = &attacher->borrower;
    struct mw_error *error = mw_borrow_for_call(borrower, attacher->dlopen, attacher->probe_path,
                                                RTLD_NOW | RTLD_NODELETE, ATTACH_PATIENCE);
    if (error)
        return error;
    mw_borrower_refresh(borrower);
    return find_probe(attacher) && read_attachment(attacher)
               ? NULL
               : mw_error_create("it could not load %s: %s", attacher->probe_path,
                                 borrower->dlerror ?: "dlopen failed");
}

static bool is_recording(const struct mw_attacher *attacher)
{
    uint32_t image = 0;
    mw_task_read_memory(attacher->borrower.task.tid, attacher->attachment.image_address, &image,
                        sizeof image);
    return image;
}

struct mw_error *mw_attach(struct mw_attacher *attacher, const char *ledgers)
{
    struct mw_borrower *borrower = &attacher->borrower;
    const bool had_probe = attacher->attach;
    struct mw_error *error = mw_share_folder(&borrower->task, ledgers);
    if (!error && !(had_probe && read_attachment(attacher)))
        error = load_probe(attacher);
    if (!error && had_probe)
        error = stop_recording(attacher, ATTACH_PATIENCE);
    error = error ?: mw_borrow_for_call(borrower, attacher->attach, ledgers, 0, ATTACH_PATIENCE);
    if (!error && !is_recording(attacher) && mw_is_still_attached(attacher))
        error = mw_error_create("it could not start a recording in %s, for want of disk space, "
                                "address space or a descriptor",
                                ledgers);
    return refuse_for(attacher, error);
}

bool mw_is_still_attached(struct mw_attacher *attacher)
{
    struct mw_task *task = &attacher->borrower.task;
    const struct mw_attachment known = attacher->attachment;
    if (!read_attachment(attacher)) { /* that thread may have ended before the others */
        mw_autovec mw_tasks tasks = mw_list_threads(task->pid);
        *task = tasks.count ? tasks.items[0] : *task;
    }
    const bool is_same =
        read_attachment(attacher) && attacher->attachment.image_address == known.image_address;
    attacher->attachment = is_same ? attacher->attachment : known;
    return is_same;
}

/* A process that is ending has no mappings. */
bool mw_was_replaced(struct mw_attacher *attacher)
{
    if (mw_is_still_attached(attacher))
        return false;
    mw_borrower_refresh(&attacher->borrower);
    return attacher->borrower.target.mappings.count &&
           !mw_borrower_module(&attacher->borrower, MW_PATTERNS(MW_PROBE_NAME));
}

/* A busy process leaves by itself at once, and is the kind in which a safe point is hard to find.
 */
static bool leaves_by_itself(struct mw_attacher *attacher)
{
    mw_task_write_memory(attacher->borrower.task.tid,
                         attacher->attachment_address + offsetof(struct mw_attachment, may_leave),
                         &(uint16_t){true}, sizeof(uint16_t));
    for (int nap = 0; nap < 10; nap++) {
        mw_sleep(MW_MILLISECOND);
        if (!mw_is_still_attached(attacher) || !attacher->attachment.may_leave)
            return true;
    }
    return false;
}

struct mw_error *mw_detach(struct mw_attacher *attacher)
{
    if (!mw_is_still_attached(attacher))
        return NULL;
    struct mw_error *error = stop_recording(attacher, DETACH_PATIENCE);
    const bool is_inside = error;
    if (!error && mw_is_still_attached(attacher) && !leaves_by_itself(attacher))
        error = mw_borrow_for_call(&attacher->borrower, attacher->attach, NULL, 0, DETACH_PATIENCE);
    if (!error || (mw_is_still_attached(attacher) && (is_inside || attacher->attachment.may_leave)))
        return error;
    mw_error_destroy(error);
    return NULL;
}
