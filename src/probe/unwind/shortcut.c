#include "probe/unwind/shortcut.h"

#include "probe/core/memory.h"
#include "probe/probe.h"

enum {
    /* Learning from one walk in so many costs little where nothing repeats. It is a prime, so as
     * not to fall into step with a loop. */
    WALKS_PER_SHORTCUT = 31,
    MOST_THREADS = 64, /* that have shortcuts: 2 MiB in all */
    ENTRIES = 1 << MW_SHORTCUT_BITS,
};

static MW_PER_IMAGE uint32_t tables_made;

static bool add_word(struct mw_shortcut *shortcut, struct mw_origin origin, const uintptr_t *word)
{
    uintptr_t offset = (uintptr_t)(word - (const uintptr_t *)origin.record);
    if (shortcut->count == MW_SHORTCUT_WORDS || offset > UINT16_MAX)
        return false;
    shortcut->words[shortcut->count++] = (struct mw_shortcut_word){*word, (uint16_t)offset};
    return true;
}

MW_NOINLINE void mw_shortcut_learn(struct mw_walker *walker, struct mw_origin origin)
{
    if (!walker->shortcuts && mw_peek(tables_made) < MOST_THREADS) {
        __atomic_fetch_add(&tables_made, 1, __ATOMIC_RELAXED);
        walker->shortcuts = mw_memory_take(ENTRIES * sizeof *walker->shortcuts);
    }
    walker->walks_to_shortcut = WALKS_PER_SHORTCUT;
    if (!walker->shortcuts || !walker->reusable || walker->depth > MW_SHORTCUT_WORDS)
        return;

    struct mw_shortcut *shortcut = mw_shortcut_for(walker, origin);
    shortcut->origin.record = NULL;
    shortcut->count = shortcut->misses = 0;
    for (uint32_t i = 0; i < walker->depth; i++)
        if (!add_word(shortcut, origin, walker->stack[i].slot))
            return;
    for (uint32_t i = 0; i < walker->fp_use_count; i++)
        if (!add_word(shortcut, origin, walker->fp_uses[i].source))
            return;
    shortcut->hash = walker->stack[walker->depth - 1].hash;
    shortcut->unloads = walker->unloads;
    shortcut->origin = origin;
}

void mw_shortcuts_forget(struct mw_walker *walker)
{
    for (int i = 0; walker->shortcuts && i < ENTRIES; i++)
        walker->shortcuts[i].origin.record = NULL;
    walker->walks_to_shortcut = 32 * WALKS_PER_SHORTCUT;
}

void mw_walker_note_unmapped(struct mw_walker *walker, uintptr_t start, size_t size)
{
    if (!walker || start >= walker->stack_high || start + size <= walker->stack_low)
        return;
    mw_walker_adopt(walker);
    mw_shortcuts_forget(walker);
}
