/* Which frame of a stack answers for an allocation.
 *
 * The innermost frames are mostly plumbing: operator new, a container, xmalloc. The blame goes to
 * the first frame past those that lies in the user's own source, or failing that to the first
 * past them at all. */
#pragma once

#include "evidence/stacks.h"

enum mw_frame_class {
    MW_CLASS_ALLOCATOR = 1, /* only hands memory on */
    MW_CLASS_RUNTIME,       /* libc, the loader, a language's standard library */
    MW_CLASS_LIBRARY,       /* installed code, and any without source lines */
    MW_CLASS_USER,
};

struct mw_blame {
    const struct mw_stacks *stacks;
    const char *const *allocators; /* patterns from the user, NULL-terminated; or NULL */
    uint8_t *classes;              /* by frame id; 0 until asked for */
};

/* No frame may be added to `stacks` meanwhile. */
void mw_blame_init(struct mw_blame *blame, const struct mw_stacks *stacks,
                   const char *const *allocators);
void mw_blame_deinit(struct mw_blame *blame);

enum mw_frame_class mw_blame_class(const struct mw_blame *blame, mw_frame_id frame);

/* Positions in `count` > 0 frames, innermost first. */
size_t mw_blame_past_plumbing(const struct mw_blame *blame, const mw_frame_id *frames,
                              size_t count);
size_t mw_blame_owner(const struct mw_blame *blame, const mw_frame_id *frames, size_t count);

/* How many are left without the start-up frames of the program or the thread. */
size_t mw_blame_without_startup(const struct mw_blame *blame, const mw_frame_id *frames,
                                size_t count);
