#include "probe/unwind/walk.h"

#include <pthread.h>
#include <sys/auxv.h>

#include "ledger/layout.h"
#include "probe/memory.h"
#include "probe/sys.h"
#include "probe/unwind/careful.h"
#include "probe/unwind/rules.h"

enum { FIRST_CAPACITY = 32 };

/* A stack pointer further than this below all earlier ones is taken to be on another stack. */
#define LONGEST_DESCENT (64 * MW_MIB)

static uint64_t depth_weights[MW_MAX_DEPTH + 1];

static size_t arrays_size(uint32_t capacity)
{
    return 2 * (size_t)capacity * (sizeof(struct mw_walk_frame) + sizeof(struct mw_fp_use));
}

/* Forgets the remembered stack. */
static bool resize(struct mw_walker *walker, uint32_t capacity)
{
    struct mw_walk_frame *frames = mw_memory_take(arrays_size(capacity));
    if (!frames)
        return false;
    mw_memory_give_back(walker->stack, arrays_size(walker->capacity));
    walker->stack = frames;
    walker->fresh = frames + capacity;
    walker->fp_uses = (struct mw_fp_use *)(walker->fresh + capacity);
    walker->fresh_fp_uses = walker->fp_uses + capacity;
    walker->capacity = capacity;
    walker->reusable = 0;
    for (uint32_t depth = 0; depth < capacity; depth++)
        if (!mw_peek(depth_weights[depth]))
            mw_poke(depth_weights[depth], mw_mix(mw_mix(depth + 1)));
    return true;
}

struct mw_walker *mw_walker_create(void)
{
    struct mw_walker *walker = mw_memory_take(sizeof *walker);
    return walker && resize(walker, FIRST_CAPACITY) ? walker : NULL;
}

/* pthread_getattr_np would allocate and lock. But glibc puts a thread's descriptor at the top of
 * its stack, and the kernel puts the random bytes of AT_RANDOM near the top of the first one. */
void mw_walker_adopt(struct mw_walker *walker)
{
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    uintptr_t descriptor = (uintptr_t)pthread_self();
    uintptr_t first_top = getauxval(AT_RANDOM);
    uintptr_t top =
        here < descriptor && descriptor - here < first_top - here ? descriptor : first_top;
    walker->home_low = walker->home_high = top & -sizeof(uintptr_t);
    walker->home_floor = 0;
    walker->reusable = 0;
}

static MW_COLD bool extend_home(struct mw_walker *walker, uintptr_t address)
{
    if (address < walker->home_floor || address >= walker->home_high ||
        walker->home_low - address > LONGEST_DESCENT)
        return false;
    uintptr_t low = address & -(uintptr_t)MW_PAGE;
    for (uintptr_t page = low + MW_PAGE; page < walker->home_low; page += MW_PAGE) {
        if (!mw_sys_readable(page)) {
            walker->home_floor = page;
            return false;
        }
    }
    walker->home_low = low;
    return true;
}

/* Turns `count` fresh frames onto the outermost `kept` of the remembered stack. */
MW_INLINE uint64_t commit(struct mw_walker *walker, uint32_t kept, uint32_t count)
{
    struct mw_walk_frame *to = walker->stack + kept;
    const uint64_t *weight = depth_weights + kept;
    uint64_t hash = kept ? to[-1].hash : 0;
    for (const struct mw_walk_frame *from = walker->fresh + count; from-- != walker->fresh; to++) {
        hash += from->frame * *weight++;
        *to = (struct mw_walk_frame){from->slot, from->return_address, hash, from->frame};
    }
    walker->depth = walker->reusable = kept + count;
    return hash;
}

static MW_NOINLINE uint64_t walk_carefully(struct mw_walker *walker, const struct mw_origin *origin)
{
    uint32_t count;
    while ((count = mw_walk_carefully(walker, origin)) == walker->capacity) {
        if (count > MW_MAX_DEPTH ||
            !resize(walker, count * 2 < MW_MAX_DEPTH ? count * 2 : MW_MAX_DEPTH + 1)) {
            walker->fresh[count - 1].frame = MW_FRAME_CUT;
            break;
        }
    }
    uint64_t hash = commit(walker, 0, count);
    walker->reusable = 0;
    return hash;
}

/* How many outer frames of the remembered stack still have their return address in its slot.
 * The innermost of them may be leftovers that no call has overwritten yet. */
MW_INLINE uint32_t count_unchanged(const struct mw_walker *walker, const uintptr_t *innermost)
{
    const struct mw_walk_frame *frame = walker->stack;
    const struct mw_walk_frame *end = frame + walker->reusable;
    while (frame != end && frame->slot >= innermost && *frame->slot == frame->return_address)
        frame++;
    return (uint32_t)(frame - walker->stack);
}

/* The walk has reached a remembered frame at `slot`, with the frame pointer saved at `fp`. Keeps
 * the uses from there outwards, if they all still see the same value. */
MW_INLINE bool keep_fp_uses(struct mw_walker *walker, const uintptr_t *slot, const uintptr_t *fp)
{
    struct mw_fp_use *use = walker->fp_uses;
    for (const struct mw_fp_use *end = use + walker->fp_use_count; use != end; use++) {
        if (use->slot < slot)
            break;
        if (use->source < slot)
            use->source = fp;
        if (*use->source != use->value)
            return false;
    }
    walker->fp_use_count = (uint32_t)(use - walker->fp_uses);
    return true;
}

MW_INLINE bool is_home(struct mw_walker *walker, uintptr_t address)
{
    return mw_likely(address - walker->home_low < walker->home_high - walker->home_low) ||
           extend_home(walker, address);
}

/* The slot at which the walk must look up from its rules: a remembered frame's, or the top. */
MW_INLINE const uintptr_t *next_stop(const struct mw_walker *walker, uint32_t kept)
{
    return kept ? walker->stack[kept - 1].slot : (const uintptr_t *)walker->home_high;
}

uint64_t mw_walk(struct mw_walker *walker, const struct mw_origin *origin)
{
    if (mw_unlikely(!is_home(walker, (uintptr_t)origin)))
        return walk_carefully(walker, origin);
    if (mw_unlikely(walker->unloads != mw_acquire(mw_rules.unloads))) {
        walker->unloads = mw_acquire(mw_rules.unloads);
        walker->reusable = 0;
    }

    const uintptr_t *slot = &origin->return_address;
    const uintptr_t *fp = &origin->caller_fp;
    uint32_t kept = count_unchanged(walker, slot);
    const uintptr_t *stop = next_stop(walker, kept);
    struct mw_walk_frame *fresh = walker->fresh;
    struct mw_walk_frame *const fresh_end = fresh + walker->capacity;
    struct mw_fp_use *fresh_use = walker->fresh_fp_uses;
    const struct mw_index_table *rules = mw_acquire(mw_rules.by_return_address.table);
    const uint64_t rules_mask = mw_peek(rules->mask);

    for (;;) {
        if (slot >= stop) {
            if (mw_unlikely(!kept))
                return walk_carefully(walker, origin);
            if (slot == stop && mw_likely(keep_fp_uses(walker, slot, fp)))
                break;
            kept = slot == stop ? 0 : kept - 1;
            stop = next_stop(walker, kept);
            continue;
        }
        if (mw_unlikely(fresh == fresh_end))
            return walk_carefully(walker, origin);

        uintptr_t return_address = *slot;
        mw_rule rule = mw_index_table_get(rules, rules_mask, return_address);
        if (mw_unlikely(!rule))
            rule = mw_rule_for(return_address);
        fresh->slot = slot;
        fresh->return_address = return_address;
        fresh->frame = mw_rule_frame(rule);
        fresh++;

        if (mw_likely(mw_rule_kind(rule) == MW_RULE_FROM_SP)) {
            slot = (const uintptr_t *)((uintptr_t)slot + mw_rule_distance(rule));
        } else if (mw_rule_kind(rule) == MW_RULE_FROM_FP && mw_likely(*fp > (uintptr_t)slot) &&
                   mw_likely(*fp < walker->home_high && *fp % sizeof *fp == 0)) {
            *fresh_use++ = (struct mw_fp_use){slot, fp, *fp};
            slot = (const uintptr_t *)(*fp + mw_rule_distance(rule));
        } else if (mw_rule_kind(rule) == MW_RULE_OUTERMOST) {
            kept = walker->fp_use_count = 0;
            break;
        } else {
            return walk_carefully(walker, origin);
        }
        fp = mw_rule_saved_fp(rule) ? slot - mw_rule_saved_fp(rule) : fp;
    }

    uint32_t count = (uint32_t)(fresh - walker->fresh);
    if (mw_unlikely(kept + count >= walker->capacity))
        return walk_carefully(walker, origin);
    while (fresh_use != walker->fresh_fp_uses)
        walker->fp_uses[walker->fp_use_count++] = *--fresh_use;
    return commit(walker, kept, count);
}
