#include "sources/process/borrow.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "arch/decode.h"
#include "arch/remote_call.h"
#include "base/clock.h"
#include "base/glibc.h"
#include "base/text.h"
#include "base/units.h"
#include "sources/process/identity.h"
#include "sources/process/pause.h"
#include "sources/process/safe_point.h"

#define LONGEST_STOPPING (200 * MW_MILLISECOND)
#define LONGEST_LOCK_WAIT MW_SECOND
#define LONGEST_CALL (30 * MW_SECOND)
#define SETTLING_TIME (2 * MW_MILLISECOND)
#define WRITERS_REST (200 * MW_MILLISECOND)
#define LISTING_INTERVAL (20 * MW_MILLISECOND)

enum outcome { TRY_AGAIN, START_AFRESH, DONE, FAILED };

struct loan {
    struct mw_borrower *borrower;
    struct mw_remote_call call;
    uint64_t deadline;
    enum outcome outcome;
    struct mw_error *error;
    bool is_choosy; /* it takes only a thread that waits, and whose timeout would not start again */
    size_t thread_count;
    MW_VEC(struct writer {
        uint32_t tid;
        uint64_t time;
    })
    writers; /* that were last seen in a call which a stop would cut short */

    uint32_t tid;
    struct mw_thread_state state;
    struct user_regs_struct start;
};

static size_t read_memory(struct mw_target *target, uint64_t address, void *ret, size_t size)
{
    return mw_task_read_memory(((struct mw_borrower *)target)->task.tid, address, ret, size);
}

void mw_borrower_init(struct mw_borrower *borrower, const struct mw_task *task,
                      struct mw_evidence *scratch, struct mw_symbolizer *symbolizer)
{
    *borrower = (struct mw_borrower){
        {scratch, symbolizer, mw_format("/proc/%u", task->tid), .fetch = read_memory}, *task};
    mw_borrower_refresh(borrower);
}

void mw_borrower_deinit(struct mw_borrower *borrower)
{
    mw_target_deinit(&borrower->target);
    free(borrower->dlerror);
}

void mw_borrower_refresh(struct mw_borrower *borrower)
{
    mw_target_list_mappings(&borrower->target, borrower->task.tid);
    mw_target_refresh(&borrower->target);
}

const struct mw_module *mw_borrower_module(struct mw_borrower *borrower,
                                           const char *const *patterns)
{
    mw_vec_each (mapping, &borrower->target.mappings) {
        const struct mw_module *module =
            mapping->path && mw_matches_any(mw_basename(mapping->path), patterns)
                ? mw_module_at(&borrower->target, mapping->start)
                : NULL;
        if (module)
            return module;
    }
    return NULL;
}

/* In the mapping around `address`; 0 if it is not there. */
static uint64_t find_signal_return(struct mw_target *target, uint64_t address)
{
    const struct mw_mapping *mapping = mw_target_mapping(target, address);
    mw_autobuffer code = {0};
    if (mapping)
        mw_target_copy(target, mapping->start, SIZE_MAX, &code);
    const uint8_t *found =
        code.size ? mw_find_signal_return((uint8_t *)code.bytes, code.size) : NULL;
    return found ? mapping->start + (uint64_t)(found - (uint8_t *)code.bytes) : 0;
}

bool mw_borrower_prepare(struct mw_borrower *borrower, const struct mw_module *libc)
{
    struct mw_target *target = &borrower->target;
    const uint64_t locator = mw_module_find(libc, "__errno_location", NULL);
    if (!mw_target_mapping(target, locator))
        return false;
    const struct mw_module *vdso = mw_borrower_module(borrower, MW_PATTERNS("?vdso?"));
    borrower->signal_return =
        find_signal_return(target, locator) ?: find_signal_return(target, vdso ? vdso->start : 0);

    uint8_t stub[MW_STUB_SIZE];
    mw_target_read(target, locator, stub, sizeof stub);
    borrower->errno_offset_address = mw_errno_offset_at(stub, locator);
    const uint64_t errno_place = mw_module_find(libc, "errno", NULL);
    const uint64_t dlerror_place = mw_module_find(libc, "__libc_dlerror_result", NULL);
    borrower->dlerror_distance = errno_place && dlerror_place ? dlerror_place - errno_place : 0;

    const uint64_t state =
        mw_module_find(mw_borrower_module(borrower, MW_PATTERNS("ld-*")), MW_LOADER_STATE, NULL);
    mw_autobuffer code = {0};
    mw_target_copy(target, state, MW_LOADER_STATE_SEARCHED, &code);
    const size_t offset = mw_find_list_lock(code.bytes, code.size);
    borrower->list_lock = offset ? state + offset : 0;

    /* So that no file is opened, and no symbols are loaded, while a thread waits. */
    mw_function_at(target, locator);
    mw_vec_each (each, &target->mappings)
        mw_has_other_malloc(each->offset || !each->path ? NULL : mw_module_at(target, each->start));
    return borrower->signal_return;
}

static enum outcome fail(struct loan *loan, const char *cause)
{
    loan->error = mw_error_create("%s", cause);
    return FAILED;
}

static bool save_state(struct loan *loan)
{
    struct mw_thread_state *state = &loan->state;
    return mw_save_vectors(loan->tid, state) &&
           ptrace(PTRACE_GETSIGMASK, loan->tid, sizeof state->signal_mask, &state->signal_mask) ==
               0;
}

/* A handler must not run inside the call, so all signals wait until it has returned. */
static bool start_call(struct loan *loan)
{
    mw_autobuffer stack = {0};
    loan->start = mw_prepare_call(&loan->state, &loan->call, &stack);
    if (!mw_task_write_memory(loan->tid, mw_registers_of(&loan->start).values[MW_SP], stack.bytes,
                              stack.size) ||
        !mw_write_registers(loan->tid, &loan->start))
        return false;
    ptrace(PTRACE_SETSIGMASK, loan->tid, sizeof(uint64_t), &(uint64_t){UINT64_MAX});
    return true;
}

/* The holder of the loader's lock may in turn be waiting for this thread. A call that has done
 * nothing but wait for it is given up. */
static bool abandon_if_waiting(struct loan *loan, const struct mw_stop *stop)
{
    const struct user_regs_struct raw = mw_abandoning(loan->start, loan->call.signal_return);
    return mw_is_interrupted(stop) &&
           mw_is_loader(mw_module_at(&loan->borrower->target, stop->call.arguments[0])) &&
           mw_write_registers(loan->tid, &raw);
}

/* Runs the thread until it is about to return from the call. */
static enum outcome follow_call(struct loan *loan)
{
    enum outcome outcome = DONE;
    bool has_only_waited = true;
    const uint64_t start_time = mw_now();
    for (int status = MW_TRACEE_INTERRUPTED;;) {
        if (status != MW_TRACEE_RUNS)
            ptrace(PTRACE_SYSCALL, loan->tid, NULL, mw_signal_of(status));
        status = mw_tracee_await(loan->tid, LONGEST_LOCK_WAIT / 8);
        const uint64_t taken = mw_now() - start_time;
        if (status == MW_TRACEE_ENDED)
            return fail(loan, "it has ended");
        if (taken > LONGEST_CALL)
            return fail(loan, "the thread that was borrowed has not come back, and may be stuck; "
                              "`memwhy hang` shows where");
        const bool may_abandon = has_only_waited && outcome == DONE && taken > LONGEST_LOCK_WAIT;
        if (status == MW_TRACEE_RUNS && may_abandon)
            ptrace(PTRACE_INTERRUPT, loan->tid, NULL, NULL);
        struct mw_stop stop;
        if (status != MW_TRACEE_AT_SYSCALL || !mw_stop_read(loan->tid, &stop))
            continue;
        const long number = stop.call.number;
        if (number == SYS_rt_sigreturn &&
            mw_registers_of(&stop.raw).values[MW_SP] >= mw_registers_of(&loan->start).values[MW_SP])
            return outcome;
        has_only_waited &= number == SYS_futex;
        if (may_abandon && has_only_waited && abandon_if_waiting(loan, &stop))
            outcome = TRY_AGAIN;
    }
}

static void take_dlerror(struct mw_borrower *borrower, uint64_t address)
{
    enum { MESSAGE = 8, LONGEST_MESSAGE = 512 };
    struct mw_target *target = &borrower->target;
    mw_target_refresh(target);
    const uint64_t result = mw_target_u64(target, address);
    mw_autobuffer text = {0};
    if (result) {
        mw_borrower_refresh(borrower);
        mw_target_copy(target, mw_target_u64(target, result + MESSAGE), LONGEST_MESSAGE, &text);
    }
    free(borrower->dlerror);
    borrower->dlerror = text.size ? mw_format("%s", text.bytes) : NULL;
}

/* The thread may be about to read errno or dlerror(), and dlopen would free the text of the latter.
 */
static enum outcome make_call(struct loan *loan)
{
    struct mw_borrower *borrower = loan->borrower;
    const uint64_t errno_offset = mw_target_u64(&borrower->target, borrower->errno_offset_address);
    const uint64_t errno_address =
        errno_offset ? loan->state.stop.thread_pointer + errno_offset : 0;
    const uint64_t dlerror_address = errno_address && borrower->dlerror_distance
                                         ? errno_address + borrower->dlerror_distance
                                         : 0;
    const uint32_t errno_value = mw_target_u32(&borrower->target, errno_address);
    const uint64_t dlerror_value = mw_target_u64(&borrower->target, dlerror_address);
    if (!save_state(loan) || !start_call(loan))
        return fail(loan, "the registers of its thread cannot be saved and set");
    if (dlerror_value)
        mw_task_write_memory(loan->tid, dlerror_address, &(uint64_t){0}, sizeof(uint64_t));
    const enum outcome outcome = follow_call(loan);
    if (outcome == FAILED)
        return outcome;
    take_dlerror(borrower, dlerror_address);
    mw_task_write_memory(loan->tid, errno_address, &errno_value, sizeof errno_value);
    mw_task_write_memory(loan->tid, dlerror_address, &dlerror_value, sizeof dlerror_value);
    mw_finish_call(loan->tid, &loan->state);
    return outcome;
}

static struct writer *writer_of(struct loan *loan)
{
    mw_vec_each (writer, &loan->writers)
        if (writer->tid == loan->tid)
            return writer;
    return NULL;
}

static void note_writer(struct loan *loan)
{
    (writer_of(loan) ?: mw_vec_push(&loan->writers, {loan->tid}))->time = mw_now();
}

/* /proc does not show the call of a thread that is running in the kernel. One that was writing a
 * moment ago may well be at it still. */
static bool is_worth_stopping(struct loan *loan)
{
    struct mw_syscall call;
    const bool is_in_call = mw_task_read_syscall(loan->tid, &call, &(struct mw_registers){0}) &&
                            call.number != MW_NO_SYSCALL;
    if (!is_in_call)
        return !loan->is_choosy &&
               !(writer_of(loan) && mw_now() - writer_of(loan)->time < WRITERS_REST);
    if (!mw_would_notice_stop(&call))
        return !loan->is_choosy || mw_syscall_kind(&call).if_stopped == MW_STOP_HIDDEN;
    if (mw_syscall_kind(&call).takes_descriptor)
        note_writer(loan);
    return false;
}

/* dlopen takes that lock when it is too late to give up, and the holder may be waiting for a lock
 * of the stopped thread's, such as the GIL. Those that were about to take it get a moment to do so.
 */
static bool is_list_locked(struct loan *loan)
{
    struct mw_borrower *borrower = loan->borrower;
    if (loan->thread_count > 1 && !mw_is_interrupted(&loan->state.stop))
        mw_sleep(SETTLING_TIME);
    mw_target_refresh(&borrower->target);
    return mw_target_u32(&borrower->target,
                         borrower->list_lock + offsetof(pthread_mutex_t, __data.__owner));
}

static enum outcome try_thread(struct loan *loan)
{
    struct mw_borrower *borrower = loan->borrower;
    if (ptrace(PTRACE_SEIZE, loan->tid, NULL, PTRACE_O_TRACESYSGOOD) != 0) {
        const int error = errno;
        struct mw_task task;
        if (!mw_task_read(loan->tid, &task) || error == ESRCH)
            return TRY_AGAIN;
        mw_autofree char *cause = mw_explain_refusal(&task, error, MW_RUN_ALTERNATIVE);
        return fail(loan, cause);
    }
    ptrace(PTRACE_INTERRUPT, loan->tid, NULL, NULL);
    const int status = mw_tracee_await(loan->tid, LONGEST_STOPPING);
    struct mw_pause pause = {loan->tid};
    if (status < 0 || !mw_pause_has_begun(&pause) || pause.error)
        return START_AFRESH;
    loan->state.stop = pause.stop;
    mw_target_refresh(&borrower->target);
    enum outcome outcome = TRY_AGAIN;
    if (status >> 8 == PTRACE_EVENT_STOP && status != MW_TRACEE_INTERRUPTED)
        outcome = fail(loan, "it is stopped; let it go on first, as with `kill -CONT`");
    else if (status == MW_TRACEE_INTERRUPTED &&
             mw_is_at_safe_point(&borrower->target, &pause.stop) && !is_list_locked(loan) &&
             mw_ready_for_call(loan->tid, &loan->state.stop))
        outcome = make_call(loan);
    ptrace(PTRACE_DETACH, loan->tid, NULL, mw_signal_of(mw_tracee_status(loan->tid)));
    if (mw_was_cut_short(&pause.stop))
        note_writer(loan);
    return outcome;
}

/* A thread that does not stop can be released only by the tracer's end, so it then starts afresh.
 */
static void try_threads(void *context)
{
    struct loan *loan = context;
    prctl(PR_SET_TIMERSLACK, 1); /* a rare safe point takes thousands of tries */
    mw_autovec mw_tasks tasks = mw_list_threads(loan->borrower->task.pid);
    loan->outcome = tasks.count ? TRY_AGAIN : fail(loan, "it has ended");
    loan->thread_count = tasks.count;
    const uint64_t end_time = mw_now() + LISTING_INTERVAL;
    for (size_t at = 0; loan->outcome == TRY_AGAIN && (at < tasks.count || mw_now() < end_time);
         at++) {
        loan->tid = tasks.items[at % tasks.count].tid;
        if (is_worth_stopping(loan))
            loan->outcome = try_thread(loan);
        if ((at + 1) % tasks.count == 0 && loan->outcome == TRY_AGAIN) {
            loan->is_choosy = false;
            /* A random pause does not fall into step with a loop. */
            mw_sleep(mw_mix(mw_now()) % (40 * MW_MICROSECOND));
        }
    }
}

static struct mw_error *reason_to_give_up(const struct loan *loan, uint64_t patience)
{
    sigset_t pending;
    sigpending(&pending);
    sigandset(&pending, &pending, &loan->borrower->cancelling);
    if (!sigisemptyset(&pending))
        return mw_error_create("memwhy was interrupted");
    if (mw_now() <= loan->deadline)
        return NULL;
    return mw_error_create("no thread was safe to borrow in %s, being %s", mw_time(patience),
                           loan->writers.count >= loan->thread_count
                               ? "in a write or an ioctl that a stop would cut short"
                               : "in libc, malloc, the loader or generated code");
}

struct mw_error *mw_borrow_for_call(struct mw_borrower *borrower, uint64_t function,
                                    const char *text, uint64_t number, uint64_t patience)
{
    mw_autofree struct loan *loan = mw_zalloc(1, sizeof *loan);
    *loan = (struct loan){borrower,
                          {function, text, number, borrower->signal_return},
                          mw_now() + patience,
                          .is_choosy = true};
    while (loan->outcome != DONE && !loan->error) {
        mw_borrower_refresh(borrower);
        if (!mw_run_tracer(try_threads, loan))
            mw_out_of_memory();
        if (loan->outcome != DONE && !loan->error)
            loan->error = reason_to_give_up(loan, patience);
    }
    mw_vec_deinit(&loan->writers);
    return loan->error;
}
