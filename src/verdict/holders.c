/* A printed owner is a fact. Everything else here is inferred: a thread that is inside a library,
 * the loader or the interpreter, and is itself stuck, is taken to hold that one's lock. */
#include "base/text.h"
#include "verdict/waits.h"

/* Each inference compares threads in pairs, so it looks at this many of those that are stuck. */
enum { MOST_CANDIDATES = 256 };

struct scene {
    const struct mw_blame *blame;
    const struct mw_threads *threads;
    struct mw_waiter *waiters;
    struct mw_waiter *end;
};

#define EACH(waiter, scene)                                                                        \
    for (struct mw_waiter *waiter = (scene)->waiters; /* NOLINT(bugprone-macro-parentheses) */     \
         (waiter) < (scene)->end; (waiter)++)

static bool has(const struct scene *scene, const struct mw_waiter *waiter, size_t from,
                const char *const *patterns)
{
    return mw_waiter_find(scene->blame, waiter, from, patterns) < waiter->frames.count;
}

static void infer(struct mw_waiter *waiter, const struct mw_waiter *holder)
{
    if (!waiter->thread->holder && holder) {
        waiter->thread->holder = holder->thread;
        waiter->thread->holder_is_inferred = true;
    }
}

static struct mw_thread *thread_known_as(const struct scene *scene, uint64_t id)
{
    mw_vec_each (thread, &scene->threads->all)
        if (id && (thread->tid == id || thread->handle == id))
            return thread;
    return NULL;
}

static bool is_the_lock(const struct mw_lock *lock, const struct mw_thread *thread)
{
    return (lock->address && lock->address == thread->lock_address) ||
           (lock->name && mw_equal(lock->name, thread->lock_name));
}

/* Where the stack does not say which mutex it is, there may be only one that it can be. */
static const struct mw_lock *awaited_lock(const struct scene *scene, const struct mw_thread *thread,
                                          bool *is_inferred_ret)
{
    const struct mw_lock *only = NULL;
    size_t candidates = 0;
    mw_vec_each (lock, &scene->threads->locks) {
        if (is_the_lock(lock, thread))
            return lock;
        const bool is_other =
            (lock->address && thread->lock_address) || (lock->name && thread->lock_name);
        if (lock->contended && !is_other && lock->owner_tid != thread->tid &&
            (!only || only->owner_tid != lock->owner_tid)) {
            only = lock;
            candidates++;
        }
    }
    *is_inferred_ret = true;
    return candidates == 1 ? only : NULL;
}

static void use_facts(const struct scene *scene)
{
    EACH (waiter, scene) {
        struct mw_thread *thread = waiter->thread;
        if (thread->wait == MW_WAIT_JOIN)
            thread->holder = thread_known_as(scene, thread->joined);
        const struct mw_lock *lock = thread->wait == MW_WAIT_MUTEX
                                         ? awaited_lock(scene, thread, &thread->holder_is_inferred)
                                         : NULL;
        if (lock) {
            thread->holder = thread_known_as(scene, lock->owner_tid);
            thread->lock_name = thread->lock_name ?: lock->name;
        }
    }
}

/* A signal handler, or a hook, has come back into code that holds the lock. */
static void find_reentry(const struct scene *scene, struct mw_waiter *waiter)
{
    if (waiter->thread->wait == MW_WAIT_MALLOC &&
        has(scene, waiter, waiter->caller, mw_malloc_functions))
        infer(waiter, waiter);
    if (waiter->thread->wait != MW_WAIT_MUTEX && waiter->thread->wait != MW_WAIT_STDIO)
        return;
    bool in_handler = false;
    for (size_t at = waiter->caller; at < waiter->frames.count; at++) {
        const struct mw_frame *outer = mw_frame_at(scene->blame->stacks, waiter->frames.items[at]);
        in_handler |= mw_equal(outer->function, MW_SIGNAL_FRAME);
        for (size_t inner = 1; in_handler && outer->function && inner < waiter->caller; inner++)
            if (outer->function ==
                    mw_frame_at(scene->blame->stacks, waiter->frames.items[inner])->function &&
                !strstr(outer->function, "lock"))
                infer(waiter, waiter);
    }
}

static bool same_library(const struct scene *scene, mw_frame_id a, mw_frame_id b)
{
    const struct mw_frame *one = mw_frame_at(scene->blame->stacks, a);
    const struct mw_frame *other = mw_frame_at(scene->blame->stacks, b);
    if (mw_blame_class(scene->blame, b) <= MW_CLASS_RUNTIME ||
        mw_blame_is_in(scene->blame, b, MW_INTERPRETER))
        return false;
    if (one->module && other->module)
        return one->module == other->module;
    /* With source lines gdb leaves out the library. */
    const size_t folder = one->file ? (size_t)(mw_basename(one->file) - one->file) : 0;
    return (one->file && other->file &&
            (one->file == other->file || (folder && !strncmp(one->file, other->file, folder)))) ||
           (one->address && other->address && !one->module && !other->module &&
            mw_max(one->address, other->address) - mw_min(one->address, other->address) < MW_MIB);
}

/* A thread with the given wait that is inside the library in which `waiter` waits. */
static struct mw_waiter *find_inside(const struct scene *scene, const struct mw_waiter *waiter,
                                     enum mw_wait wait)
{
    size_t looked_at = 0;
    EACH (other, scene) {
        if (other == waiter || other->thread->wait != wait || !waiter->thread->caller ||
            looked_at++ >= MOST_CANDIDATES)
            continue;
        for (size_t at = other->caller; at < other->frames.count; at++)
            if (same_library(scene, waiter->thread->caller, other->frames.items[at]))
                return other;
    }
    return NULL;
}

static bool waits_for_a_thread(const struct mw_thread *thread)
{
    return mw_waits_for_lock(thread) || thread->wait == MW_WAIT_JOIN ||
           thread->wait == MW_WAIT_CONDITION || thread->wait == MW_WAIT_FUTEX ||
           thread->wait == MW_WAIT_SEMAPHORE;
}

/* The loader keeps its lock while it runs constructors, destructors and callbacks. */
static void find_loader_holder(const struct scene *scene)
{
    struct mw_waiter *holder = NULL;
    struct mw_waiter *first_waiter = NULL;
    EACH (waiter, scene) {
        if (waiter->thread->wait == MW_WAIT_LOADER)
            first_waiter = first_waiter ?: waiter;
        else if (!holder && has(scene, waiter, waiter->caller,
                                MW_PATTERNS("dl_open*", "dlopen*", "dl_close*", "dlclose*",
                                            "dl_iterate_phdr")))
            holder = waiter;
    }
    EACH (waiter, scene)
        if (waiter->thread->wait == MW_WAIT_LOADER)
            infer(waiter, holder);
    if (holder && first_waiter && waits_for_a_thread(holder->thread) &&
        holder->thread->wait != MW_WAIT_GIL)
        infer(holder,
              find_inside(scene, holder, MW_WAIT_LOADER)
                  ?: holder->thread->wait == MW_WAIT_MUTEX || holder->thread->wait == MW_WAIT_JOIN
                     ? first_waiter
                     : NULL);
}

static bool came_from_python(const struct scene *scene, const struct mw_waiter *waiter)
{
    return has(scene, waiter, 0,
               MW_PATTERNS("PyEval_EvalFrame*", "PyEval_EvalCode*", "Py_RunMain", "Py_FinalizeEx"));
}

/* How likely a thread is to hold the GIL; 0 if it cannot. `partner_ret` gets the thread that
 * waits for the GIL and that this one seems to wait for. */
static int gil_score(const struct scene *scene, const struct mw_waiter *waiter,
                     struct mw_waiter **partner_ret)
{
    enum { MAYBE = 1, LOCKING = 2, IN_A_CYCLE = 4, RUNS_PYTHON = 10 };
    const struct mw_thread *thread = waiter->thread;
    *partner_ret = NULL;
    if (thread->wait == MW_WAIT_GIL || !came_from_python(scene, waiter))
        return 0;
    /* The interpreter lets go of the GIL before it blocks, though not for libc's own locks. */
    if (thread->caller && mw_blame_is_in(scene->blame, thread->caller, MW_INTERPRETER) &&
        !mw_waits_for_lock(thread))
        return thread->wait ? 0 : RUNS_PYTHON;
    if (thread->holder)
        return thread->holder->wait == MW_WAIT_GIL ? IN_A_CYCLE + LOCKING : LOCKING;
    if (mw_waits_for_lock(thread) || (waits_for_a_thread(thread) && scene->threads->complete))
        *partner_ret = find_inside(scene, waiter, MW_WAIT_GIL);
    return (*partner_ret ? IN_A_CYCLE : 0) + (mw_waits_for_lock(thread) ? LOCKING : MAYBE);
}

static void find_gil_holder(const struct scene *scene)
{
    bool is_wanted = false;
    EACH (waiter, scene)
        is_wanted |= waiter->thread->wait == MW_WAIT_GIL;
    struct mw_waiter *holder = NULL;
    struct mw_waiter *partner = NULL;
    int best = 0;
    size_t candidates = 0;
    bool is_tied = false;
    EACH (waiter, scene) {
        struct mw_waiter *its_partner = NULL;
        const int score =
            is_wanted && candidates < MOST_CANDIDATES ? gil_score(scene, waiter, &its_partner) : 0;
        candidates += score > 0;
        is_tied = score == best ? true : score > best ? false : is_tied;
        if (score > best)
            best = score, holder = waiter, partner = its_partner;
    }
    if (!holder || (is_tied && !partner && !holder->thread->holder))
        return;
    infer(holder, partner);
    EACH (waiter, scene)
        if (waiter->thread->wait == MW_WAIT_GIL)
            infer(waiter, holder);
}

static bool same_lock(const struct mw_thread *a, const struct mw_thread *b)
{
    return a->lock_address && b->lock_address ? a->lock_address == b->lock_address
                                              : a->caller == b->caller;
}

/* If every thread that wants no lock merely waits for a thread to end, there are few who can be
 * holding one. With one or two that want a lock, there is only one way round. */
static void find_by_elimination(const struct scene *scene)
{
    struct mw_waiter *pair[2];
    size_t count = 0;
    EACH (waiter, scene) {
        const struct mw_thread *thread = waiter->thread;
        if ((thread->wait == MW_WAIT_MUTEX || thread->wait == MW_WAIT_RWLOCK) && count < 2)
            pair[count++] = waiter;
        else if (thread->wait != MW_WAIT_JOIN)
            return;
    }
    if (!scene->threads->complete || !count)
        return;
    if (count == 1 && scene->threads->all.count <= 2) {
        struct mw_waiter *other = pair[0] == scene->waiters ? scene->end - 1 : scene->waiters;
        infer(pair[0], other);
        infer(other, pair[0]);
    } else if (count == 2 && !same_lock(pair[0]->thread, pair[1]->thread)) {
        infer(pair[0], pair[1]);
        infer(pair[1], pair[0]);
    }
}

/* Those that want the same lock, or one at the same place, wait for the same thread. */
static void share_holders(const struct scene *scene)
{
    size_t shared = 0;
    EACH (known, scene) {
        const struct mw_thread *thread = known->thread;
        if (!thread->holder || !mw_waits_for_lock(thread) || thread->wait == MW_WAIT_GIL ||
            shared++ >= MOST_CANDIDATES)
            continue;
        EACH (waiter, scene) {
            if (!waiter->thread->holder && waiter->thread != thread->holder &&
                waiter->thread->wait == thread->wait && same_lock(waiter->thread, thread)) {
                waiter->thread->holder = thread->holder;
                waiter->thread->holder_is_inferred = true;
            }
        }
    }
}

void mw_find_holders(const struct mw_blame *blame, const struct mw_threads *threads,
                     struct mw_waiter *waiters)
{
    const struct scene scene = {blame, threads, waiters, waiters + threads->all.count};
    if (threads->source == MW_FROM_LOG)
        use_facts(&scene);
    EACH (waiter, &scene)
        if (!waiter->thread->sighting.owner)
            find_reentry(&scene, waiter);
    if (threads->source != MW_FROM_LOG) { /* what owners there are, it has */
        const struct mw_thread *only = threads->all.count == 1 ? threads->all.items : NULL;
        if (only && mw_waits_for_lock(only) && !only->sighting.owner && !only->sighting.is_shared &&
            !only->sighting.time_left)
            infer(waiters, waiters);
        return;
    }
    find_loader_holder(&scene);
    find_gil_holder(&scene);
    find_by_elimination(&scene);
    share_holders(&scene);
}
