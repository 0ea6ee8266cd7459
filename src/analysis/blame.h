/* Which frame of a stack answers for an allocation.
 *
 * The innermost frames are mostly plumbing: operator new, a container, xmalloc. The blame goes to
 * the first frame past those that lies in the user's own source, or failing that to the first
 * past them at all. */
#pragma once

#include "base/buffer.h"
#include "catalog/components.h"
#include "model/domain.h"

enum mw_frame_class {
    MW_CLASS_ALLOCATOR = 1, /* only hands memory on */
    MW_CLASS_RUNTIME,       /* libc, the loader, a language's standard library */
    MW_CLASS_LIBRARY,       /* installed code, and any without source lines */
    MW_CLASS_USER,
};

/* What kind of code a frame is in. */
struct mw_opinion {
    enum mw_frame_class class; /* 0 until asked for */
    bool is_own;               /* neither installed nor well known, with or without source lines */
    const struct mw_component *component;
};

/* What the outer frames of a stack say about it. */
struct mw_stack_context {
    mw_frame_id thread; /* the function that its thread runs, past the start-up code; or 0 */
    bool is_main_thread;
    bool is_import; /* Python is importing a module, and not running the user's code in it */
    bool is_known;
};

/* A result of mw_imported_bytes in places.h. */
struct mw_imported {
    const struct mw_domain *domain;
    uint64_t bytes[MW_MOMENT_COUNT];
};

struct mw_blame {
    const struct mw_stacks *stacks;
    const char *const *allocators;     /* patterns from the user, NULL-terminated; or NULL */
    struct mw_opinion *opinions;       /* by frame id */
    mw_frame_id *own_lines;            /* by stack: see mw_blame_own_line; 0 until asked for */
    struct mw_stack_context *contexts; /* by stack */
    uint8_t *landmarks;                /* by frame, for those; 0 until asked for */
    struct mw_imported *imported;      /* for the heap that was asked about last */
    mw_frame_id *classified;           /* a cache, by a hash of the function */
    const char *main;                  /* interned; NULL if nothing has that name */
};

/* No frame or stack may be added to `stacks` meanwhile. */
void mw_blame_init(struct mw_blame *blame, const struct mw_stacks *stacks,
                   const char *const *allocators);
void mw_blame_deinit(struct mw_blame *blame);

const struct mw_opinion *mw_blame_opinion(const struct mw_blame *blame, mw_frame_id frame);

static inline enum mw_frame_class mw_blame_class(const struct mw_blame *blame, mw_frame_id frame)
{
    return mw_blame_opinion(blame, frame)->class;
}

static inline bool mw_blame_is_own(const struct mw_blame *blame, mw_frame_id frame)
{
    return mw_blame_opinion(blame, frame)->is_own;
}

static inline bool mw_blame_is_plumbing(const struct mw_blame *blame, mw_frame_id frame)
{
    const enum mw_frame_class class = mw_blame_class(blame, frame);
    return class == MW_CLASS_ALLOCATOR || class == MW_CLASS_RUNTIME;
}

/* NULL if it is in none. */
static inline const struct mw_component *mw_blame_component(const struct mw_blame *blame,
                                                            mw_frame_id frame)
{
    return mw_blame_opinion(blame, frame)->component;
}

static inline bool mw_blame_is_in(const struct mw_blame *blame, mw_frame_id frame,
                                  enum mw_component_kind kind)
{
    const struct mw_component *component = mw_blame_component(blame, frame);
    return component && component->kind == kind;
}

/* The innermost frame in the user's source, or 0. Stacks share the work of finding it. */
mw_frame_id mw_blame_own_line(const struct mw_blame *blame, mw_stack stack);

struct mw_stack_context mw_blame_context(const struct mw_blame *blame, mw_stack stack);

/* Of `count` > 0 frames, innermost first: the position of the first that is no plumbing, and of the
 * one to blame. */
size_t mw_blame_past_plumbing(const struct mw_blame *blame, const mw_frame_id *frames,
                              size_t count);
size_t mw_blame_owner(const struct mw_blame *blame, const mw_frame_id *frames, size_t count);

/* How many frames are left without those that start the program or the thread. */
size_t mw_blame_without_startup(const struct mw_blame *blame, const mw_frame_id *frames,
                                size_t count);
