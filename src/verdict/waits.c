#include "verdict/waits.h"

#include "base/text.h"
#include "model/names.h"

enum { DEEPEST_WAIT = 24 };

#define ANY MW_PATTERNS

const char *const mw_malloc_functions[] = {
    "malloc",
    "calloc",
    "realloc",
    "free",
    "cfree",
    "memalign",
    "mid_memalign",
    "posix_memalign",
    "aligned_alloc",
    "int_malloc",
    "int_free*",
    "int_realloc",
    "int_memalign",
    "malloc_consolidate",
    "malloc_printerr",
    "sysmalloc",
    "arena_get*",
    "reused_arena",
    "malloc_fork_lock_parent",
    "ptmalloc_lock_all",
    "malloc_atfork",
    "malloc_trim",
    "unlink_chunk",
    NULL,
};

/* The innermost frames tell how a thread sleeps, and those around them why. The outermost match
 * counts, except that a row which is `final` ends the search. */
/* clang-format off */
static const struct rule {
    enum mw_wait wait;
    enum { ALWAYS, IF_ASLEEP, IF_LOCKING } applies;
    bool final;
    const char *const *functions;
} rules[] = {
    {MW_WAIT_GIL, IF_ASLEEP, true,
     ANY("take_gil", "PyEval_RestoreThread", "PyEval_AcquireThread", "PyEval_AcquireLock",
         "PyGILState_Ensure", "PyThreadState_Attach")},
    {MW_WAIT_MALLOC, IF_LOCKING, true, mw_malloc_functions},
    {MW_WAIT_LOADER, IF_LOCKING, true,
     ANY("dl_open", "dl_close", "dlopen*", "dlsym*", "dlvsym*", "dlclose*", "dladdr*", "dl_addr",
         "dl_iterate_phdr", "dl_fini", "dl_sym", "dl_allocate_tls*", "tls_get_addr*",
         "cxa_thread_atexit*")},
    {MW_WAIT_STDIO, IF_LOCKING, true,
     ANY("IO_*", "printf", "fprintf", "vprintf", "vfprintf*", "fxprintf", "vfxprintf", "wprintf",
         "fwprintf", "vfwprintf*", "*printf_chk", "buffered_vfprintf", "printf_buffer*",
         "fwrite", "fflush", "puts", "fputs", "fgets", "fread", "flockfile")},
    {MW_WAIT_ONCE, IF_ASLEEP, true, ANY("pthread_once*", "cxa_guard_acquire", "std::call_once")},
    {MW_WAIT_MUTEX, ALWAYS, true, ANY("pthread_mutex_cond_lock*")},
    {MW_WAIT_MUTEX, ALWAYS, false,
     ANY("lll_lock_wait*", "lll_mutex_lock_wait", "lll_robust_lock_wait", "lll_timedlock_wait",
         "lll_clocklock_wait", "L_*lock_[0-9]*", "pthread_mutex_*lock*", "pthread_spin_lock",
         "std::*::Mutex::lock_contended", "absl::*Mutex::LockSlow*", "nsync::nsync_mu_lock*",
         "parking_lot::*RawMutex::lock_slow", "gomp_mutex_lock_slow", "QBasicMutex::lockInternal",
         "g_mutex_lock_slowpath")},
    {MW_WAIT_RWLOCK, ALWAYS, false, ANY("pthread_rwlock_*[dr]lock*", "std::*::RwLock::*_contended")},
    {MW_WAIT_JOIN, ALWAYS, false, ANY("pthread_*join*", "std::thread::join")},
    {MW_WAIT_CONDITION, ALWAYS, false,
     ANY("pthread_cond_*wait*", "std::condition_variable::*wait*", "std::*Condvar::wait*",
         "std::*futex_wait_until*", "nsync::nsync_cv_wait*", "absl::*CondVar::Wait*", "g_cond_wait*")},
    {MW_WAIT_SEMAPHORE, ALWAYS, false, ANY("*sem_wait*", "sem_timedwait", "sem_clockwait", "semop", "semtimedop")},
    {MW_WAIT_PYTHON_LOCK, IF_ASLEEP, false,
     ANY("PyThread_acquire_lock*", "PySemaphore_*Wait", "PyParkingLot_Park", "PyMutex_Lock*")},
    {MW_WAIT_WORK, ALWAYS, false,
     ANY("gomp_*barrier_wait*", "gomp_thread_start", "kmp_*wait*", "kmp_suspend*", "kmp_*barrier*",
         "pthread_barrier_wait", "blas_thread_server")},
    {MW_WAIT_CHILD, ALWAYS, false, ANY("wait", "wait[34]", "waitpid", "waitid")},
    {MW_WAIT_INPUT, ALWAYS, false,
     ANY("poll", "ppoll", "select", "pselect*", "epoll_*wait*", "read", "read_nocancel", "readv",
         "recv", "recvfrom", "recvmsg", "accept", "accept4", "connect", "msgrcv", "io_getevents")},
    {MW_WAIT_OUTPUT, ALWAYS, false, ANY("write", "write_nocancel", "writev", "send", "sendto", "sendmsg")},
    {MW_WAIT_FILE_LOCK, ALWAYS, false, ANY("flock", "lockf*", "fcntl*")},
    {MW_WAIT_SLEEP, ALWAYS, false,
     ANY("sleep", "usleep", "*nanosleep*", "pause", "sigwait*", "sigtimedwait", "sigsuspend")},
};

static const char *const futex_functions[] = {"*futex*", "syscall", "syscall_cancel*", NULL};

/* These may spin rather than sleep, so the innermost frames say nothing. */
static const struct rule outside_rules[] = {
    {MW_WAIT_DEVICE, .functions = ANY("cu*Synchronize*", "hip*Synchronize*", "cudaMemcpy",
                                      "cuMemcpy?to?_v2", "cudaFree", "clFinish", "clWaitForEvents")},
    {MW_WAIT_PEER, .functions = ANY("MPI_*", "PMPI_*", "ncclCommInit*", "ncclGroupEnd",
                                    "ompi_request_*wait*", "gloo::*wait*")},
};
/* clang-format on */

static bool is_named(const struct mw_blame *blame, mw_frame_id id, const char *const *patterns)
{
    const struct mw_frame *frame = mw_frame_at(blame->stacks, id);
    if (!frame->function || frame->language >= MW_LANGUAGE_PYTHON)
        return false;
    mw_autobuffer buffer = {0};
    mw_add_short_name(&buffer, frame->function);
    const char *name = buffer.bytes + strspn(buffer.bytes, "_");
    name += mw_starts_with(name, "GI_") ? 2 + strspn(name + 2, "_") : 0;
    name += mw_starts_with(name, "libc_") ? strlen("libc_") : 0;
    return mw_matches_any(name, patterns);
}

size_t mw_waiter_find(const struct mw_blame *blame, const struct mw_waiter *waiter, size_t from,
                      const char *const *patterns)
{
    while (from < waiter->frames.count && !is_named(blame, waiter->frames.items[from], patterns))
        from++;
    return mw_min(from, waiter->frames.count);
}

static const struct rule *rule_for(const struct mw_blame *blame, mw_frame_id frame,
                                   enum mw_wait wait)
{
    for (const struct rule *rule = rules; rule < rules + mw_countof(rules); rule++)
        if ((rule->applies == ALWAYS ||
             (rule->applies == IF_ASLEEP ? wait
                                         : wait == MW_WAIT_MUTEX || wait == MW_WAIT_FUTEX)) &&
            is_named(blame, frame, rule->functions))
            return rule;
    return NULL;
}

static bool is_part_of_waiting(const struct mw_blame *blame, mw_frame_id id)
{
    const struct mw_frame *frame = mw_frame_at(blame->stacks, id);
    return frame->role == MW_ROLE_CODE &&
           (mw_blame_class(blame, id) <= MW_CLASS_RUNTIME || (!frame->function && !frame->module) ||
            is_named(blame, id, ANY("kernel_vsyscall", "PyCOND_*", "pybind11::gil_scoped_*")));
}

static void follow_rules(const struct mw_blame *blame, struct mw_waiter *waiter)
{
    struct mw_thread *thread = waiter->thread;
    bool is_final = false;
    bool in_interpreter = false;
    for (size_t at = 0; at < mw_min(waiter->frames.count, DEEPEST_WAIT); at++) {
        const mw_frame_id frame = waiter->frames.items[at];
        const struct rule *rule = rule_for(blame, frame, thread->wait);
        const bool is_futex = !rule && is_named(blame, frame, futex_functions);
        if (!is_final && (rule || (is_futex && !thread->wait))) {
            thread->wait = rule ? rule->wait : MW_WAIT_FUTEX;
            is_final = rule && rule->final;
        }
        if (rule || is_futex || (!in_interpreter && is_part_of_waiting(blame, frame))) {
            waiter->caller = at + 1;
            continue;
        }
        if (is_final || !mw_blame_is_in(blame, frame, MW_INTERPRETER) ||
            is_named(blame, frame, ANY("PyEval_EvalFrame*")))
            break;
        in_interpreter = true; /* it may be stripped, so look further for a name */
    }
}

/* For a log. pthread_join leaves no frame of its own, and in a stripped libc what it calls has no
 * name. */
static bool is_nameless_join(const struct mw_blame *blame, const struct mw_waiter *waiter)
{
    bool is_nameless = !waiter->thread->wait && waiter->caller == 2;
    for (size_t at = 0; is_nameless && at < waiter->caller; at++) {
        const struct mw_frame *frame = mw_frame_at(blame->stacks, waiter->frames.items[at]);
        is_nameless = !frame->function && frame->module && strstr(frame->module, "libc.so");
    }
    return is_nameless;
}

/* The stack can only say more of a plain futex, and of a thread that waits by spinning. */
static enum mw_wait reconcile(const struct mw_blame *blame, const struct mw_waiter *waiter)
{
    const struct mw_thread *thread = waiter->thread;
    if (thread->sighting.wait == MW_WAIT_FUTEX ||
        (thread->sighting.wait == MW_WAIT_SEMAPHORE && thread->wait == MW_WAIT_PYTHON_LOCK))
        return thread->wait;
    /* A poll that was stopped and continued goes on under the same call number as a sleep. */
    if (thread->sighting.wait == MW_WAIT_SLEEP && thread->wait == MW_WAIT_INPUT)
        return thread->wait;
    if (!thread->sighting.wait &&
        (thread->wait == MW_WAIT_WORK ||
         mw_waiter_find(blame, waiter, 0, ANY("pthread_spin_lock")) < waiter->caller))
        return thread->wait;
    return thread->sighting.wait;
}

/* Locks, queues, events and joins all sleep alike, so the Python code has to tell them apart. */
static enum mw_wait refine_python_wait(const struct mw_blame *blame, const struct mw_waiter *waiter)
{
    bool acquires = false;
    mw_vec_each (id, &waiter->frames) {
        const struct mw_frame *frame = mw_frame_at(blame->stacks, *id);
        if (frame->language != MW_LANGUAGE_PYTHON)
            continue;
        if (mw_matches_any(frame->file, ANY("*/threading.py")) &&
            mw_matches_any(frame->function, ANY("join", "_wait_for_tstate_lock", "_shutdown")))
            return MW_WAIT_JOIN;
        acquires |= mw_matches_any(frame->function, ANY("acquire", "_acquire*", "__enter__")) ||
                    (mw_matches_any(frame->source, ANY("with *")) && !strchr(frame->source, '(')) ||
                    mw_matches_any(frame->source, ANY("*.acquire(*"));
        /* A pool's idle workers queue up for the lock on their input. */
        if (!mw_matches_any(frame->file, ANY("*/multiprocessing/synchronize.py")))
            return acquires && !mw_matches_any(frame->file, ANY("*/multiprocessing/*"))
                       ? MW_WAIT_PYTHON_MUTEX
                       : waiter->thread->wait;
    }
    return waiter->thread->wait;
}

struct mw_waiter mw_waiter_of(const struct mw_blame *blame, const struct mw_thread *thread)
{
    struct mw_waiter waiter = {(struct mw_thread *)thread, .caller = thread->caller_depth};
    mw_stack_unfold(blame->stacks, thread->stack, &waiter.frames);
    return waiter;
}

struct mw_waiter mw_find_wait(const struct mw_blame *blame, struct mw_thread *thread)
{
    struct mw_waiter waiter = mw_waiter_of(blame, thread);
    const bool is_log = thread->process->threads->source == MW_FROM_LOG;
    thread->wait = thread->sighting.wait;
    follow_rules(blame, &waiter);
    const size_t count = waiter.frames.count;
    thread->caller_depth = waiter.caller;
    thread->caller = waiter.caller < count ? waiter.frames.items[waiter.caller] : 0;

    if (!is_log)
        thread->wait = reconcile(blame, &waiter);
    else if (is_nameless_join(blame, &waiter))
        thread->wait = MW_WAIT_JOIN;
    /* CPython's own locks are semaphores; only for the GIL does it wait on a condition. */
    const bool in_interpreter =
        thread->caller && mw_blame_is_in(blame, thread->caller, MW_INTERPRETER);
    if (is_log && thread->wait == MW_WAIT_CONDITION && in_interpreter)
        thread->wait = MW_WAIT_GIL;
    if (!is_log && (thread->wait == MW_WAIT_PYTHON_LOCK ||
                    (thread->wait == MW_WAIT_SEMAPHORE && in_interpreter)))
        thread->wait = refine_python_wait(blame, &waiter);
    if (thread->wait == MW_WAIT_MUTEX && thread->lock_name) {
        if (mw_starts_with(thread->lock_name, "_rtld_"))
            thread->wait = MW_WAIT_LOADER;
        else if (mw_starts_with(thread->lock_name, "main_arena"))
            thread->wait = MW_WAIT_MALLOC;
    }
    for (size_t i = 0; i < mw_countof(outside_rules) && !mw_waits_for_lock(thread); i++)
        if (mw_waiter_find(blame, &waiter, 0, outside_rules[i].functions) < count)
            thread->wait = outside_rules[i].wait;
    return waiter;
}
