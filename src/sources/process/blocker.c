/* Recognizes glibc's locks by their layout. Each match_ function checks several fields, because a
 * word that only looks like an owner could produce a false deadlock. */
#include "sources/process/blocker.h"

#include <linux/futex.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/glibc.h"
#include "base/text.h"

enum { LOCK_PI2 = 13, CONTENDED = 2, MOST_TIDS = 1 << 22, LARGEST_DESCRIPTOR = 4096 };

enum { LARGEST_LIBC_FRAMES = 4096 };

enum { LOCKING_FRAMES = 6 }; /* the innermost ones, among which a lock's function is */

enum { ROBUST = 16, INHERITS = 32, SHARED = 128, KIND_BITS = 0x3f3, CEILING_SHIFT = 19 };

struct mutex {
    uint32_t word;
    uint32_t depth;
    uint32_t owner;
    uint32_t users;
    uint32_t kind;
    uint32_t spins;
    uint64_t robust_list[2];
};

struct rwlock {
    uint32_t readers; /* the count, shifted past three state bits */
    uint32_t writers;
    uint32_t phase_word;
    uint32_t writers_word;
    uint32_t unused[2];
    uint32_t writer;
};

struct futex {
    struct mw_target *target;
    const struct mw_capture *capture;
    uint64_t address;
    uint32_t operation;
    uint32_t value;
    const char *libc_call;    /* the libc function that the program called, or NULL */
    uint64_t libc_frames_end; /* the stack address where libc's frames end */
};

static void find_libc_call(struct futex *futex)
{
    mw_vec_each (frame, &futex->capture->native.frames) {
        const struct mw_module *module = mw_module_at(futex->target, frame->address);
        const char *name = mw_function_at(futex->target, frame->address);
        futex->libc_frames_end = frame->registers.values[MW_SP];
        /* In a static program, libc's frames can be recognized only by name. */
        if (!module || frame->is_signal_frame ||
            (!module->is_libc && !mw_matches_any(name, MW_PATTERNS("__*futex*", "__lll_*",
                                                                   "*pthread_*lock*", "syscall"))))
            break;
        futex->libc_call = name;
    }
}

static bool read_mutex(struct mw_target *target, uint64_t address, struct mutex *ret)
{
    return address % 8 == 0 && mw_target_read(target, address, ret, sizeof *ret) &&
           !(ret->kind & ~(uint32_t)KIND_BITS) && ret->users < MOST_TIDS &&
           (ret->kind & ROBUST ||
            (ret->owner < MOST_TIDS && !ret->robust_list[0] && !ret->robust_list[1]));
}

static enum mw_wait set_mutex(struct mw_target *target, uint64_t address, const struct mutex *mutex,
                              struct mw_blocker *blocker)
{
    const struct mw_module *module = mw_module_at(target, address);
    blocker->lock = address;
    blocker->owner_form = MW_OWNER_BY_TID;
    blocker->owner_address =
        address + (mutex->kind & (ROBUST | INHERITS) ? 0 : offsetof(struct mutex, owner));
    if (!target->folder) /* a core does not say which mappings were shared */
        blocker->is_shared = mutex->kind & SHARED;
    return module && mw_starts_with(module->name, "ld-") ? MW_WAIT_LOADER : MW_WAIT_MUTEX;
}

static enum mw_wait match_mutex(const struct futex *futex, struct mw_blocker *blocker)
{
    struct mutex mutex;
    if (!read_mutex(futex->target, futex->address, &mutex))
        return MW_WAIT_NONE;
    const bool inherits = futex->operation == FUTEX_LOCK_PI || futex->operation == LOCK_PI2;
    const bool is_timed = futex->operation == FUTEX_WAIT_BITSET && blocker->time_left;
    if (inherits ? !(mutex.kind & INHERITS)
                 : (futex->operation != FUTEX_WAIT && !is_timed) ||
                       (mutex.kind & ROBUST ? !(futex->value & FUTEX_WAITERS)
                                            : futex->value % (1U << CEILING_SHIFT) != CONTENDED))
        return MW_WAIT_NONE;
    if (futex->libc_call
            ? !mw_matches_any(futex->libc_call, MW_PATTERNS("*mutex_*lock*", "*mtx_*lock*")) &&
                  (is_timed || !mutex.owner || !mutex.users)
            : !mutex.owner || !mutex.users)
        return MW_WAIT_NONE;
    return set_mutex(futex->target, futex->address, &mutex, blocker);
}

/* The kernel refuses to wait on a priority-inheriting mutex if that would deadlock or the owner has
 * ended. glibc then sleeps on a dummy word in its own frame. A pointer to the mutex, or to its
 * `kind` field, is usually still in a register or on the stack. */
static enum mw_wait match_refused_mutex(const struct futex *futex, struct mw_blocker *blocker)
{
    const struct mw_registers *registers = &futex->capture->registers;
    const uint64_t bottom = registers->values[MW_SP];
    if (futex->value || futex->address < bottom || futex->address >= futex->libc_frames_end)
        return MW_WAIT_NONE;
    blocker->needs_registers = true;
    const size_t words = mw_min(futex->libc_frames_end - bottom, LARGEST_LIBC_FRAMES) / 8;
    enum mw_wait wait = MW_WAIT_NONE;
    for (size_t i = 0; i < 2 * (MW_REGISTER_COUNT + words); i++) {
        const size_t at = i / 2;
        const uint64_t address =
            (at < MW_REGISTER_COUNT
                 ? registers->values[at]
                 : mw_target_u64(futex->target, bottom + (at - MW_REGISTER_COUNT) * 8)) -
            i % 2 * offsetof(struct mutex, kind);
        struct mutex mutex;
        if (!read_mutex(futex->target, address, &mutex) || !(mutex.kind & INHERITS) ||
            !mutex.owner || (mutex.word & FUTEX_TID_MASK) != mutex.owner)
            continue;
        wait = set_mutex(futex->target, address, &mutex, blocker);
        if (mutex.owner != futex->capture->own_tid) /* else it may just be one that it holds */
            break;
    }
    return wait;
}

static enum mw_wait match_arena(const struct futex *futex)
{
    enum { LONGEST_HEADER = 64 };
    const uint64_t offset = futex->address % MW_ARENA_ALIGNMENT;
    const struct mw_module *module = mw_module_at(futex->target, futex->address);
    if (futex->value != CONTENDED ||
        !(offset <= LONGEST_HEADER
              ? mw_target_u64(futex->target, futex->address - offset) == futex->address
              : module && module->is_libc &&
                    mw_matches_any(futex->libc_call,
                                   MW_PATTERNS("*alloc", "*free", "*memalign", "malloc_*"))))
        return MW_WAIT_NONE;
    return MW_WAIT_MALLOC;
}

static enum mw_wait match_stream(const struct futex *futex, struct mw_blocker *blocker)
{
    enum { DEPTH = 4, OWNER = 8, DEEPEST = 1 << 16 };
    const uint64_t owner = mw_target_u64(futex->target, futex->address + OWNER);
    if (futex->operation != FUTEX_WAIT || futex->value != CONTENDED ||
        mw_target_u32(futex->target, futex->address + DEPTH) > DEEPEST ||
        !mw_tid_address(futex->target, owner))
        return MW_WAIT_NONE;
    blocker->owner_form = MW_OWNER_BY_HANDLE;
    blocker->owner_address = futex->address + OWNER;
    return MW_WAIT_STDIO;
}

static enum mw_wait match_rwlock(const struct futex *futex, struct mw_blocker *blocker)
{
    struct rwlock lock;
    enum { READERS_WAIT = 4 }; /* writer-preferring locks: readers sleep on the first word */
    const uint64_t address = futex->value & READERS_WAIT
                                 ? futex->address
                                 : futex->address / 8 * 8 - offsetof(struct rwlock, phase_word);
    if (!mw_target_read(futex->target, address, &lock, sizeof lock))
        return MW_WAIT_NONE;
    const bool has_writer = futex->operation == FUTEX_WAIT_BITSET && futex->value == 3 &&
                            (lock.readers & 3) == 3 && !lock.unused[0] && !lock.unused[1] &&
                            lock.writer && lock.writer < MOST_TIDS;
    if (futex->libc_call ? !strstr(futex->libc_call, "pthread_rwlock_") : !has_writer)
        return MW_WAIT_NONE;
    blocker->lock = address;
    blocker->owner_form = MW_OWNER_BY_TID;
    blocker->owner_address = address + offsetof(struct rwlock, writer);
    blocker->readers = lock.readers & 1 ? 0 : lock.readers >> 3;
    blocker->is_ownerless = blocker->readers && !blocker->is_shared;
    return MW_WAIT_RWLOCK;
}

/* pthread_join sleeps on a word of the other thread's struct pthread; which one varies by glibc. */
static enum mw_wait match_join(const struct futex *futex, struct mw_blocker *blocker)
{
    enum { ALIGNMENT = 16 };
    for (uint64_t offset = futex->address % ALIGNMENT; futex->value && offset < LARGEST_DESCRIPTOR;
         offset += ALIGNMENT) {
        const uint64_t tid_address = mw_tid_address(futex->target, futex->address - offset);
        if (!tid_address)
            continue;
        if (futex->address != tid_address && futex->libc_call && !strstr(futex->libc_call, "join"))
            return MW_WAIT_NONE;
        blocker->owner_form = MW_OWNER_BY_TID;
        blocker->owner_address = tid_address;
        return MW_WAIT_JOIN;
    }
    return MW_WAIT_NONE;
}

/* sem_wait leaves no frame, so go by the layout: a zero value, then a count of waiters. */
static enum mw_wait match_semaphore(const struct futex *futex)
{
    if (futex->operation != FUTEX_WAIT_BITSET || futex->value || futex->address % 8 ||
        futex->libc_call || mw_target_u32(futex->target, futex->address + 4) - 1 >= MOST_TIDS ||
        mw_target_u32(futex->target, futex->address + 8) & ~(uint32_t)SHARED)
        return MW_WAIT_NONE;
    return MW_WAIT_SEMAPHORE;
}

/* A library's frames may have no names, so this goes by the call that led into them. */
static enum mw_wait match_lock_function(const struct futex *futex, struct mw_blocker *blocker)
{
    const struct mw_native_stack *stack = &futex->capture->native;
    for (size_t at = 1; at < mw_min(stack->frames.count, LOCKING_FRAMES); at++) {
        bool takes;
        const uint64_t callee =
            mw_callee_before(futex->target, stack->frames.items[at].address + 1);
        const struct mw_lock_function *function =
            mw_lock_function_named(mw_function_at(futex->target, callee), &takes);
        if (function && takes) {
            blocker->function = function;
            blocker->is_ownerless = !blocker->is_shared;
            return function->wait;
        }
    }
    return MW_WAIT_NONE;
}

/* A writer of Rust's RwLock sleeps on the word after the state, which counts the readers. */
static enum mw_wait match_rusts_lock(const struct futex *futex, struct mw_blocker *blocker)
{
    enum { READERS = (1 << 30) - 1 };
    const struct mw_native_stack *stack = &futex->capture->native;
    for (size_t at = 1; at < mw_min(stack->frames.count, LOCKING_FRAMES); at++) {
        const char *symbol = mw_function_at(futex->target, stack->frames.items[at].address);
        if (at == 1 && !symbol && futex->value == CONTENDED &&
            futex->operation == FUTEX_WAIT_BITSET)
            return MW_WAIT_MUTEX; /* most likely, in a stripped program */
        if (!symbol || !mw_matches_any(symbol, MW_PATTERNS("*3std*Mutex*_contended*",
                                                           "*3std*RwLock*_contended*")))
            continue;
        blocker->is_ownerless = true;
        if (!strstr(symbol, "RwLock"))
            return MW_WAIT_MUTEX;
        blocker->lock -= strstr(symbol, "write_contended") ? sizeof(uint32_t) : 0;
        blocker->readers = (mw_target_u32(futex->target, blocker->lock) & READERS) % READERS;
        return MW_WAIT_RWLOCK;
    }
    return MW_WAIT_FUTEX;
}

static uint64_t time_left(const struct futex *futex)
{
    const uint64_t *arguments = futex->capture->syscall.arguments;
    uint64_t limit[2];
    if (!arguments[3])
        return 0;
    if (!futex->target->folder || !mw_target_read(futex->target, arguments[3], limit, sizeof limit))
        return 1;
    const bool is_date = arguments[1] & FUTEX_CLOCK_REALTIME || futex->operation == FUTEX_LOCK_PI;
    const uint64_t now = futex->operation == FUTEX_WAIT
                             ? 0
                             : mw_clock_read(is_date ? CLOCK_REALTIME : CLOCK_MONOTONIC);
    if (limit[0] > INT64_MAX / MW_SECOND)
        return 0;
    return mw_max(mw_rest(limit[0] * MW_SECOND + limit[1] % MW_SECOND, now), 1);
}

/* That of a wait for several descriptors, to the second if it is given as a structure. */
static uint64_t timeout_of(struct mw_target *target, const struct mw_syscall *call)
{
    const struct mw_syscall_kind kind = mw_syscall_kind(call);
    const uint64_t argument = call->arguments[kind.timeout_argument];
    if (!kind.timeout_argument || (kind.has_milliseconds ? (int32_t)argument < 0 : !argument))
        return 0;
    return 1 + (kind.has_milliseconds
                    ? (uint32_t)argument * MW_MILLISECOND
                    : mw_min(mw_target_u64(target, argument), UINT32_MAX) * MW_SECOND);
}

/* After a stop, a timed futex wait resumes as restart_syscall, with the same arguments. */
static bool is_resumed_futex(const struct futex *futex)
{
    const struct mw_syscall *call = &futex->capture->syscall;
    uint32_t word;
    return call->number == SYS_restart_syscall &&
           (futex->operation == FUTEX_WAIT || futex->operation == FUTEX_WAIT_BITSET) &&
           mw_target_mapping(futex->target, call->arguments[3]) &&
           mw_target_read(futex->target, futex->address, &word, sizeof word) &&
           word == futex->value;
}

/* Before 2.31, glibc waits for such a refused mutex with `pause`. */
static bool match_paused_mutex(const struct futex *call, struct mw_blocker *blocker)
{
    struct futex futex = {call->target, call->capture, call->capture->registers.values[MW_SP]};
    find_libc_call(&futex);
    if (mw_matches_any(futex.libc_call, MW_PATTERNS("*mutex_*lock*")))
        blocker->wait = match_refused_mutex(&futex, blocker) ?: MW_WAIT_MUTEX;
    return blocker->wait;
}

struct mw_blocker mw_blocker_of(const struct mw_capture *capture, const struct mw_python *python)
{
    const uint64_t *arguments = capture->syscall.arguments;
    struct futex futex = {python->target, capture, arguments[0],
                          (uint32_t)arguments[1] & (uint32_t)FUTEX_CMD_MASK,
                          (uint32_t)arguments[2]};
    struct mw_blocker refused = {0};
    if (mw_is_pause(&capture->syscall) && match_paused_mutex(&futex, &refused))
        return refused;
    if (capture->syscall.number != SYS_futex && !is_resumed_futex(&futex))
        return (struct mw_blocker){mw_syscall_kind(&capture->syscall).wait,
                                   .time_left = timeout_of(python->target, &capture->syscall)};

    const uint64_t gil = mw_python_gil_around(python, futex.address);
    if (gil) /* the holder also waits briefly, on the GIL's other fields */
        return (struct mw_blocker){MW_WAIT_GIL, gil,
                                   futex.address - gil < MW_PY_GIL_MUTEX ? MW_OWNER_OF_GIL
                                                                         : MW_NO_OWNER};
    const struct mw_mapping *mapping = mw_target_mapping(futex.target, futex.address);
    struct mw_blocker blocker = {MW_WAIT_FUTEX, futex.address,
                                 .is_shared = mapping && mapping->is_shared,
                                 .time_left = time_left(&futex)};
    find_libc_call(&futex);
    if (mw_equal(futex.libc_call, "syscall")) { /* as Rust and Abseil locks do, not glibc */
        blocker.wait = match_lock_function(&futex, &blocker) ?: match_rusts_lock(&futex, &blocker);
        return blocker;
    }
    enum mw_wait wait = match_rwlock(&futex, &blocker) ?: match_arena(&futex);
    wait = wait ?: match_stream(&futex, &blocker) ?: match_mutex(&futex, &blocker);
    wait = wait ?: match_join(&futex, &blocker) ?: match_refused_mutex(&futex, &blocker);
    blocker.wait =
        wait ?: match_lock_function(&futex, &blocker) ?: match_semaphore(&futex) ?: MW_WAIT_FUTEX;
    return blocker;
}

void mw_blocker_describe(const struct mw_blocker *blocker, struct mw_target *target,
                         struct mw_thread *thread)
{
    thread->lock_address = blocker->lock;
    thread->lock_name = blocker->lock && blocker->wait != MW_WAIT_GIL
                            ? mw_variable_at(target, blocker->lock)
                            : NULL;
    thread->sighting.wait = blocker->wait;
    thread->sighting.is_shared = blocker->is_shared;
    thread->sighting.readers = blocker->readers;
    thread->sighting.time_left = blocker->time_left;
}

static uint32_t tid_of(struct mw_target *target, uint64_t handle)
{
    const uint64_t address = mw_tid_address(target, handle);
    const uint32_t tid = mw_target_u32(target, address);
    return !address ? 0 : tid && tid < MOST_TIDS ? tid : MW_ENDED_THREAD;
}

struct mw_ownership mw_blocker_owner(const struct mw_blocker *blocker,
                                     const struct mw_python *python)
{
    struct mw_target *target = python->target;
    switch (blocker->owner_form) {
    case MW_OWNER_BY_TID:
        return (struct mw_ownership){mw_target_u32(target, blocker->owner_address) % MOST_TIDS};
    case MW_OWNER_BY_HANDLE:
        return (struct mw_ownership){tid_of(target, mw_target_u64(target, blocker->owner_address))};
    case MW_OWNER_OF_GIL:
        return (struct mw_ownership){tid_of(target, mw_python_gil_holder(python, blocker->lock)),
                                     mw_target_u64(target, blocker->lock + MW_PY_GIL_TURN)};
    default:
        return (struct mw_ownership){0};
    }
}
