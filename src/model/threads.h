/* A process's threads at one moment. */
#pragma once

#include "model/stacks.h"

enum mw_wait {
    MW_WAIT_NONE,
    /* For something that one thread holds. */
    MW_WAIT_MUTEX,
    MW_WAIT_RWLOCK,
    MW_WAIT_MALLOC,
    MW_WAIT_LOADER,
    MW_WAIT_STDIO,
    MW_WAIT_ONCE,
    MW_WAIT_PYTHON_MUTEX,
    MW_WAIT_GIL,
    /* For work outside the process. */
    MW_WAIT_DEVICE,
    MW_WAIT_PEER,
    MW_WAIT_FILE_LOCK,
    MW_WAIT_OUTPUT,
    MW_WAIT_KERNEL,
    /* For another thread to act. From here on, a thread counts as idle. */
    MW_WAIT_JOIN,
    MW_WAIT_CONDITION,
    MW_WAIT_SEMAPHORE,
    MW_WAIT_PYTHON_LOCK,
    MW_WAIT_WORK,
    MW_WAIT_FUTEX,
    /* For the world. */
    MW_WAIT_CHILD,
    MW_WAIT_INPUT,
    MW_WAIT_SLEEP,
    MW_WAIT_COUNT,
};

/* In the order in which a report lists them. */
enum mw_thread_role { MW_IN_CYCLE, MW_VICTIM, MW_BLOCKED, MW_BUSY, MW_IDLE, MW_THREAD_ROLE_COUNT };

/* The numbers of these two are stored in recordings: add at the end. */
enum mw_motion {
    MW_STILL,
    MW_WAKES, /* but every look finds it in the same wait */
    MW_MOVES, /* or its lock changes hands */
    MW_MOTION_COUNT,
};

enum mw_owner {
    MW_OWNER_UNKNOWN,
    MW_OWNER_ALIVE,
    MW_OWNER_ENDED,
    MW_OWNER_IN_PARENT,
    MW_OWNER_COUNT
};

enum mw_thread_source { MW_FROM_LOG, MW_FROM_PROCESS, MW_FROM_CORE };

/* What the kernel and the lock's memory have shown. A log has none of it. */
struct mw_sighting {
    enum mw_wait wait; /* MW_WAIT_FUTEX leaves it to the stack */
    char state;        /* as in ps */
    enum mw_motion motion;
    enum mw_owner owner;
    uint32_t owner_tid;
    uint32_t readers;
    bool is_shared;     /* with other processes */
    uint64_t time_left; /* 0 if it waits for ever */
    const char *object; /* a file, or a function of the kernel's */
};

/* What is not known is 0 or NULL. */
struct mw_thread {
    uint32_t number; /* the debugger's */
    uint32_t tid;
    uint64_t handle; /* its pthread_t */
    const char *name;
    mw_stack stack;
    uint64_t lock_address; /* of what it sleeps on */
    const char *lock_name;
    uint64_t joined; /* the handle or the tid of a thread that it may be joining */
    struct mw_sighting sighting;

    /* The diagnosis. */
    enum mw_wait wait;
    mw_frame_id caller;  /* the innermost frame that is not part of the waiting */
    size_t caller_depth; /* its position */
    const struct mw_process *process;
    struct mw_thread *holder; /* which may be in another process */
    bool holder_is_inferred;
    enum mw_thread_role role;
    bool is_stranded;  /* its lock has been left with no one to release it */
    bool breaks_cycle; /* when its wait times out */
    size_t mark;       /* for whoever walks the graph */
};

struct mw_lock {
    const char *name;
    uint64_t address;
    uint32_t owner_tid;
    bool contended;
};

struct mw_threads {
    MW_VEC(struct mw_thread) all;
    MW_VEC(struct mw_lock) locks; /* those whose owner is known */
    bool complete;                /* no thread seems to be missing */
    enum mw_thread_source source;
    uint64_t watch_time; /* from the first look to the last */
    uint64_t pause_time; /* the longest that memwhy stopped a thread */
    uint64_t time;       /* of the look, in a recording */

    /* The diagnosis: one member of each cycle, from which the holders lead round it. */
    MW_VEC(const struct mw_thread *) cycles;
};

void mw_threads_destroy(struct mw_threads *threads); /* NULL is fine */

static inline bool mw_waits_for_lock(const struct mw_thread *thread)
{
    return thread->wait >= MW_WAIT_MUTEX && thread->wait <= MW_WAIT_GIL;
}

static inline bool mw_is_stopped(const struct mw_thread *thread)
{
    return thread->sighting.state == 'T' || thread->sighting.state == 't';
}

/* For want of permission. */
static inline bool mw_is_unread(const struct mw_threads *threads)
{
    return threads->source == MW_FROM_PROCESS && !threads->complete;
}

const char *mw_wait_name(enum mw_wait wait); /* "gil" */
enum mw_wait mw_wait_named(const char *name);
const char *mw_wait_object(enum mw_wait wait); /* "the GIL" */
const char *mw_thread_role_name(enum mw_thread_role role);

/* The number by which people will know it. */
static inline uint32_t mw_thread_label(const struct mw_thread *thread)
{
    return thread->number ?: thread->tid ?: 1;
}
