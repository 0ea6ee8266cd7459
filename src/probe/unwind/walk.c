#include "probe/unwind/walk.h"

#include "ledger/layout.h"
#include "probe/core/sys.h"
#include "probe/unwind/rules.h"
#include "probe/unwind/slow_walk.h"

/* A stack pointer further than this below all earlier ones is taken to be on another stack. */
#define LONGEST_DESCENT (64 * MW_MIB)

static MW_NOINLINE bool extend_bounds(struct mw_walker *walker, uintptr_t address)
{
    if (address < walker->stack_floor || address >= walker->stack_high ||
        walker->stack_low - address > LONGEST_DESCENT)
        return false;
    uintptr_t low = mw_page_start(address);
    for (uintptr_t page = low + mw_page_size(); page < walker->stack_low; page += mw_page_size()) {
        if (!mw_sys_readable(page)) {
            walker->stack_floor = page;
            return false;
        }
    }
    walker->stack_low = low;
    return true;
}

MW_INLINE uint32_t slot_depth_of(const struct mw_walk_frame *frame)
{
    return MW_HAS_LINK_REGISTER ? frame->slot_depth : 0;
}

MW_INLINE void set_slot(struct mw_walk_frame *frame, const uintptr_t *slot, uint32_t depth)
{
    frame->slot = slot;
    if (MW_HAS_LINK_REGISTER)
        frame->slot_depth = depth;
}

/* Appends `count` fresh frames to the outermost `kept` of the remembered stack. */
MW_INLINE uint64_t commit(struct mw_walker *walker, uint32_t kept, uint32_t count, bool with_slots)
{
    struct mw_walk_frame *to = walker->stack + kept;
    const uint64_t *weight = mw_depth_weights + kept;
    uint64_t hash = kept ? to[-1].hash : 0;
    for (const struct mw_walk_frame *from = walker->fresh + count; from-- != walker->fresh; to++) {
        hash += from->frame * *weight++;
        to->hash = hash;
        to->frame = from->frame;
        if (with_slots) {
            set_slot(to, from->slot, slot_depth_of(from));
            to->return_address = *from->slot;
        }
    }
    walker->depth = kept + count;
    walker->reusable = with_slots ? walker->depth : 0;
    return hash;
}

static MW_NOINLINE uint64_t walk_slowly(struct mw_walker *walker, struct mw_origin origin)
{
    uint32_t count;
    while ((count = mw_slow_walk(walker, origin)) == walker->capacity) {
        if (count > MW_MAX_DEPTH ||
            !mw_walker_resize(walker, count * 2 < MW_MAX_DEPTH ? count * 2 : MW_MAX_DEPTH + 1)) {
            walker->fresh[count - 1].frame = MW_FRAME_CUT;
            break;
        }
    }
    return commit(walker, 0, count, false);
}

/* How many outer frames of the remembered stack still have their return address in its slot.
 * The innermost of them may be leftovers that no call has overwritten yet. */
MW_INLINE uint32_t count_unchanged(const struct mw_walker *walker, const uintptr_t *innermost,
                                   uint32_t most)
{
    const struct mw_walk_frame *frame = walker->stack;
    const struct mw_walk_frame *end = frame + most;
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

MW_INLINE bool is_on_stack(struct mw_walker *walker, uintptr_t address)
{
    return mw_likely(address - walker->stack_low < walker->stack_high - walker->stack_low) ||
           extend_bounds(walker, address);
}

MW_INLINE mw_rule rule_in(struct mw_index_view rules, uintptr_t return_address)
{
    return mw_index_view_get(rules, mw_strip_signature(return_address));
}

/* A stack that ends at the same slot as the remembered one usually differs only in call sites. Then
 * each frame beyond the `kept` can be checked by itself, with no load waiting for another. On
 * failure those frames have been overwritten, and must be walked. */
MW_INLINE bool refresh_in_place(struct mw_walker *walker, uint32_t kept, const uintptr_t *fp)
{
    const struct mw_index_view rules = mw_index_view(&mw_rules.by_return_address);
    const struct mw_walk_frame *const end = walker->stack + walker->reusable;
    const uint64_t *weight = mw_depth_weights + kept;
    struct mw_walk_frame *frame = walker->stack + kept;
    const uintptr_t *const meeting = frame[-1].slot;
    uint64_t hash = frame[-1].hash;
    for (; frame != end; frame++) {
        frame->return_address = *frame->slot;
        mw_rule rule = rule_in(rules, frame->return_address);
        if (mw_unlikely(mw_rule_kind(rule) != MW_RULE_FROM_SP) ||
            mw_unlikely((uintptr_t)(frame->slot + slot_depth_of(frame)) + mw_rule_distance(rule) !=
                        (uintptr_t)(frame[-1].slot + slot_depth_of(frame - 1))) ||
            mw_unlikely(mw_rule_depth(rule) != slot_depth_of(frame - 1)))
            return false;
        frame->frame = mw_rule_frame(rule);
        frame->hash = hash += frame->frame * *weight++;
    }
    if (mw_likely(!walker->fp_use_count))
        return true;
    while (frame-- != walker->stack + kept) {
        uintptr_t saved_fp = mw_rule_saved_fp(rule_in(rules, frame->return_address));
        fp = mw_choose(saved_fp, frame[-1].slot - saved_fp, fp);
    }
    return keep_fp_uses(walker, meeting, fp);
}

/* Where a walk stands. */
struct climb {
    const uintptr_t *slot;
    const uintptr_t *fp; /* where the frame pointer's value at this frame is saved */
    struct mw_walk_frame *fresh;
    struct mw_fp_use *fresh_use;
    uint32_t slot_depth;
};

MW_INLINE bool is_at(const struct climb *climb, const struct mw_walk_frame *frame)
{
    return climb->slot == frame->slot && climb->slot_depth == slot_depth_of(frame);
}

enum pause { AT_STOP, AT_UNKNOWN_ADDRESS, AT_OUTERMOST, AT_UNUSUAL_FRAME };

/* The inner loop. Each turn waits for two loads: the return address and its rule. The rest is free
 * as long as it stays in registers, so the loop calls nothing. */
MW_INLINE enum pause climb_to(const struct mw_walker *walker, const uintptr_t *stop,
                              struct climb *climb)
{
    const struct mw_index_view rules = mw_index_view(&mw_rules.by_return_address);
    const struct mw_walk_frame *const end = walker->fresh + walker->capacity;
    while (climb->slot < stop) {
        const uintptr_t *slot = climb->slot;
        mw_rule rule = rule_in(rules, *slot);
        if (mw_unlikely(climb->fresh == end))
            return AT_UNUSUAL_FRAME;
        set_slot(climb->fresh, slot, climb->slot_depth);
        climb->fresh->frame = mw_rule_frame(rule);

        uintptr_t base = (uintptr_t)(slot + climb->slot_depth);
        if (mw_unlikely(mw_rule_kind(rule) != MW_RULE_FROM_SP)) {
            if (mw_rule_kind(rule) != MW_RULE_FROM_FP)
                return !rule                                     ? AT_UNKNOWN_ADDRESS
                       : mw_rule_kind(rule) == MW_RULE_OUTERMOST ? AT_OUTERMOST
                                                                 : AT_UNUSUAL_FRAME;
            base = *climb->fp;
            if (mw_unlikely(base <= (uintptr_t)slot || base >= walker->stack_high ||
                            base % sizeof base))
                return AT_UNUSUAL_FRAME;
            *climb->fresh_use++ = (struct mw_fp_use){slot, climb->fp, base};
        }
        climb->fresh++;
        climb->slot_depth = mw_rule_depth(rule);
        climb->slot = (const uintptr_t *)(base + mw_rule_distance(rule)) - climb->slot_depth;
        uintptr_t saved_fp = mw_rule_saved_fp(rule);
        climb->fp = mw_choose(saved_fp, climb->slot - saved_fp, climb->fp);
    }
    return AT_STOP;
}

static MW_NOINLINE bool learn_rule(uintptr_t return_address)
{
    return mw_rule_for(return_address) && mw_index_get(&mw_rules.by_return_address, return_address);
}

uint64_t mw_walk(struct mw_walker *walker, struct mw_origin origin)
{
    if (mw_unlikely(!is_on_stack(walker, (uintptr_t)origin.record)))
        return walk_slowly(walker, origin);
    if (mw_unlikely(walker->unloads != mw_acquire(mw_rules.unloads))) {
        walker->unloads = mw_acquire(mw_rules.unloads);
        walker->reusable = 0;
    }

    const uintptr_t *const slot = &origin.record->return_address;
    struct climb climb = {slot, &origin.record->caller_fp, walker->fresh, walker->fresh_fp_uses,
                          (uint32_t)((const uintptr_t *)mw_origin_sp(origin) - 1 - slot)};
    const bool ends_as_before =
        walker->reusable && is_at(&climb, &walker->stack[walker->reusable - 1]);
    uint32_t kept = count_unchanged(
        walker, climb.slot, mw_min(walker->reusable, ends_as_before ? walker->steady : UINT32_MAX));
    if (kept && ends_as_before && mw_likely(refresh_in_place(walker, kept, climb.fp))) {
        walker->steady = kept;
        return walker->stack[walker->depth - 1].hash;
    }
    walker->steady = UINT32_MAX;
    for (;;) {
        /* Climb to the next remembered frame, or else to the top of the stack. */
        const uintptr_t *stop =
            kept ? walker->stack[kept - 1].slot : (const uintptr_t *)walker->stack_high;
        enum pause pause = climb_to(walker, stop, &climb);
        if (mw_likely(pause == AT_STOP && kept)) {
            const bool has_met = is_at(&climb, &walker->stack[kept - 1]);
            if (has_met && mw_likely(keep_fp_uses(walker, stop, climb.fp)))
                break;
            kept = has_met ? 0 : kept - 1;
        } else if (pause == AT_OUTERMOST) {
            climb.fresh++;
            kept = walker->fp_use_count = 0;
            break;
        } else if (pause != AT_UNKNOWN_ADDRESS || !learn_rule(mw_strip_signature(*climb.slot))) {
            return walk_slowly(walker, origin);
        }
    }

    uint32_t count = (uint32_t)(climb.fresh - walker->fresh);
    if (mw_unlikely(kept + count >= walker->capacity))
        return walk_slowly(walker, origin);
    while (climb.fresh_use != walker->fresh_fp_uses)
        walker->fp_uses[walker->fp_use_count++] = *--climb.fresh_use;
    return commit(walker, kept, count, true);
}
