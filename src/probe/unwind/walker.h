/* A walker is what one thread keeps between stack walks: its previous stack, and the bounds of the
 * memory that its stack is known to occupy. */
#pragma once

#include "arch/arch.h"

/* Of a deeper stack the innermost frames are kept, below one MW_FRAME_CUT. */
enum { MW_MAX_DEPTH = 1024 };

struct mw_walk_frame {
    const uintptr_t *slot;    /* where its return address lies */
    uintptr_t return_address; /* as it is there, with any signature */
    uint64_t hash;            /* of the stack from the outermost frame down to this one */
    uint32_t frame;
    uint32_t slot_depth; /* see rules.h; set only with a link register */
};

/* A frame whose caller was found through the frame pointer is unchanged only if that is, too. */
struct mw_fp_use {
    const uintptr_t *slot;
    const uintptr_t *source; /* where an inner frame had saved the frame pointer */
    uintptr_t value;
};

struct mw_walker {
    struct mw_walk_frame *stack; /* outermost first */
    uint32_t depth;
    uint32_t reusable; /* `depth`, or 0 if the slots say nothing about the next stack */
    /* The fewest frames that were unchanged in a row of stacks that all end at one slot. To look
     * no further makes the loops run equally long each time, and the processor predicts that. */
    uint32_t steady;
    struct mw_fp_use *fp_uses;
    uint32_t fp_use_count;
    uint32_t unloads;

    /* A walk fills these from the inside out, and then appends them to the two above, reversed. */
    struct mw_walk_frame *fresh;
    struct mw_fp_use *fresh_fp_uses;
    uint32_t capacity;

    /* The part of the thread's own stack that has been found readable. */
    uintptr_t stack_low;
    uintptr_t stack_high;
    uintptr_t stack_floor; /* nothing below this belongs to it */

    struct mw_shortcut *shortcuts; /* see shortcut.h; NULL until the thread is busy */
    uint32_t walks_to_shortcut;
    bool is_stale; /* `stack` is not the one that mw_stack_hash last hashed */

    struct mw_python_stack *python; /* its Python frames; NULL until there is an interpreter */
    struct mw_burst {               /* of new stacks for one Python line; see core/abridge.h */
        uint64_t line;
        uint32_t full_stacks;
        uint32_t bytes;       /* abridged since the latest full stack */
        uint64_t import_hash; /* of the abridged stack, while an import's blocks need no walk */
    } burst;
    struct mw_walker *next_spare;
};

struct mw_walker *mw_walker_create(void);

/* Makes it the calling thread's. */
void mw_walker_adopt(struct mw_walker *walker);

/* Forgets the remembered stack. */
MW_MUST_CHECK bool mw_walker_resize(struct mw_walker *walker, uint32_t capacity);

extern uint64_t mw_depth_weights[MW_MAX_DEPTH + 1]; /* see mw_walk */
