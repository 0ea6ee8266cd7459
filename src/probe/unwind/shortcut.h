/* Recognises a stack without walking it. A loop mostly allocates from a few stacks, each with its
 * own depth. So a busy thread caches some stacks by their innermost address, as the list of words
 * that the walk read. If all those words are unchanged, the walk would give the same result. */
#pragma once

#include "probe/unwind/rules.h"
#include "probe/unwind/walk.h"

enum { MW_SHORTCUT_BITS = 5, MW_SHORTCUT_WORDS = 100, MW_SHORTCUT_MOST_MISSES = 4 };

struct mw_shortcut {
    struct mw_origin origin; /* its record is NULL if the entry is empty */
    uint64_t hash;
    uint32_t unloads;
    uint16_t count;
    uint16_t misses; /* in a row */
    struct __attribute__((packed)) mw_shortcut_word {
        uintptr_t value;
        uint16_t offset; /* in words, from the origin */
    } words[MW_SHORTCUT_WORDS];
};

MW_INLINE struct mw_shortcut *mw_shortcut_for(const struct mw_walker *walker,
                                              struct mw_origin origin)
{
    uint64_t place = (uintptr_t)origin.record + origin.record->return_address;
    return &walker->shortcuts[place * MW_GOLDEN >> (64 - MW_SHORTCUT_BITS)];
}

/* Keeps the stack that the walker has just walked, if it can. */
void mw_shortcut_learn(struct mw_walker *walker, struct mw_origin origin);

void mw_shortcuts_forget(struct mw_walker *walker);

/* Forgets the stack's bounds if they include this range, which may have been a coroutine's. */
void mw_walker_note_unmapped(struct mw_walker *walker, uintptr_t start, size_t size);

/* As mw_walk, except that the stack may not be left in the walker. */
MW_INLINE uint64_t mw_stack_hash(struct mw_walker *walker, struct mw_origin origin)
{
    if (mw_likely(walker->shortcuts)) {
        struct mw_shortcut *shortcut = mw_shortcut_for(walker, origin);
        if (shortcut->origin.record == origin.record &&
            mw_origin_sp(shortcut->origin) == mw_origin_sp(origin)) {
            uintptr_t difference = shortcut->unloads ^ mw_peek(mw_rules.unloads);
            for (const struct mw_shortcut_word *word = shortcut->words + shortcut->count;
                 word-- != shortcut->words;)
                difference |= ((const uintptr_t *)origin.record)[word->offset] ^ word->value;
            shortcut->misses = difference ? shortcut->misses + 1 : 0;
            if (!difference) {
                walker->is_stale = true;
                return shortcut->hash;
            }
            if (shortcut->misses == MW_SHORTCUT_MOST_MISSES)
                shortcut->origin.record = NULL;
        }
    }
    walker->is_stale = false;
    uint64_t hash = mw_walk(walker, origin);
    if (mw_unlikely(--walker->walks_to_shortcut == 0))
        mw_shortcut_learn(walker, origin);
    return hash;
}
