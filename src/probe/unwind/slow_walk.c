#include "probe/unwind/slow_walk.h"

#include "arch/decode.h"
#include "ledger/layout.h"
#include "probe/core/sys.h"
#include "probe/unwind/rules.h"
#include "probe/unwind/step.h"

enum { WORD = sizeof(uintptr_t), LARGEST_GUESSED_FRAME = 1 << 20 };

#define ESSENTIAL (MW_BIT(MW_PC) | MW_BIT(MW_SP) | MW_BIT(MW_FP))

struct walk {
    struct mw_registers registers;
    struct mw_window window;
    bool interrupted;   /* the PC is where a signal came, not a return address */
    bool sp_is_guessed; /* it may be too low */
    bool all_registers; /* they are followed too, at the cost of a full row for every frame */
};

static enum mw_step leave_frame(struct walk *walk, uintptr_t top, uintptr_t depth,
                                uintptr_t saved_fp)
{
    uintptr_t *values = walk->registers.values;
    const uintptr_t slot = top - depth * WORD;
    if (!mw_window_read(&walk->window, slot, &values[MW_PC]) ||
        (saved_fp && !mw_window_read(&walk->window, slot - saved_fp * WORD, &values[MW_FP])))
        return MW_STEP_BROKEN;
    values[MW_PC] = mw_strip_signature(values[MW_PC]);
    values[MW_SP] = top + WORD;
    walk->registers.known = (walk->registers.known & ESSENTIAL) | (saved_fp ? MW_BIT(MW_FP) : 0);
    return MW_STEPPED;
}

static bool can_return_to(uintptr_t address)
{
    /* Only addresses in a file are cached, and they have been looked at before. */
    return mw_index_get(&mw_rules.by_return_address, address) ||
           (mw_sys_readable(address - WORD) &&
            mw_call_before((const uint8_t *)address - MW_LONGEST_CALL, address).form);
}

/* Most JIT compilers keep a frame pointer. Where they do not, it fails one of these checks. */
static enum mw_step guess_caller(struct walk *walk)
{
    const uintptr_t *values = walk->registers.values;
    if (values[MW_FP] - values[MW_SP] > LARGEST_GUESSED_FRAME ||
        leave_frame(walk, values[MW_FP] + offsetof(struct mw_frame_record, return_address), 0, 1) !=
            MW_STEPPED ||
        !can_return_to(values[MW_PC]))
        return MW_STEP_BROKEN;
    walk->sp_is_guessed = MW_HAS_LINK_REGISTER; /* the record need not be at the frame's top */
    return MW_STEPPED;
}

/* A function that saves a frame record mostly points the frame pointer at it. */
static void correct_sp(struct walk *walk, mw_rule rule)
{
    uintptr_t *values = walk->registers.values;
    const uintptr_t sp = values[MW_FP] + sizeof(struct mw_frame_record) +
                         (uintptr_t)mw_rule_depth(rule) * WORD - mw_rule_distance(rule);
    if (mw_rule_kind(rule) == MW_RULE_FROM_SP && mw_rule_saved_fp(rule) == 1 &&
        sp - values[MW_SP] <= LARGEST_GUESSED_FRAME)
        values[MW_SP] = sp;
}

static enum mw_step step_by_row(struct walk *walk, uintptr_t return_address)
{
    const struct mw_row *row = mw_rule_row(return_address);
    if (!row)
        return MW_STEP_BROKEN;
    walk->interrupted = row->is_signal_frame;
    return mw_step(row, &walk->registers, &walk->window);
}

static enum mw_step step(struct walk *walk, uintptr_t return_address, mw_rule rule)
{
    const uintptr_t *values = walk->registers.values;
    enum mw_rule_kind kind = mw_rule_kind(rule);
    if (walk->sp_is_guessed)
        correct_sp(walk, rule);
    walk->interrupted = walk->sp_is_guessed = false;
    if (kind == MW_RULE_OUTERMOST)
        return MW_STEP_OUTERMOST;
    if (kind == MW_RULE_NO_CFI)
        return guess_caller(walk);
    if (kind == MW_RULE_BY_ROW || walk->all_registers)
        return step_by_row(walk, return_address);
    uintptr_t base = kind == MW_RULE_FROM_SP ? values[MW_SP] - WORD : values[MW_FP];
    return leave_frame(walk, base + mw_rule_distance(rule), mw_rule_depth(rule),
                       mw_rule_saved_fp(rule));
}

static enum mw_step walk_from(struct walk *walk, struct mw_walker *walker, uint32_t *count_ret)
{
    const uintptr_t *values = walk->registers.values;
    enum mw_step outcome = MW_STEPPED;
    uint32_t count = 0;
    while (outcome == MW_STEPPED && count < walker->capacity) {
        uintptr_t return_address = values[MW_PC] + walk->interrupted;
        /* Only an interrupted function may be without a frame. */
        uintptr_t sp = walk->interrupted ? 0 : values[MW_SP];
        mw_rule rule = mw_rule_for(return_address);
        walker->fresh[count++].frame = mw_rule_frame(rule);
        const bool is_guess = walk->sp_is_guessed;
        outcome = step(walk, return_address, rule);
        if (outcome == MW_STEPPED && is_guess && !can_return_to(values[MW_PC]))
            outcome = MW_STEP_BROKEN;
        if (outcome == MW_STEPPED && (values[MW_PC] < MW_SMALLEST_PAGE || values[MW_SP] == sp))
            outcome = MW_STEP_OUTERMOST;
    }
    *count_ret = count;
    return outcome;
}

/* Starts here, where every register can be had, and climbs out through the probe's own frames. */
static MW_NOINLINE void walk_with_all_registers(struct walk *walk, struct mw_walker *walker,
                                                struct mw_origin origin, uint32_t *count_ret)
{
    mw_capture_registers(walk->registers.values);
    walk->registers.known = MW_BIT(MW_PC) | MW_BIT(MW_SP) | MW_CALLEE_SAVED;
    walk->all_registers = true;
    while (walk->registers.values[MW_SP] <= (uintptr_t)origin.record)
        if (step_by_row(walk, walk->registers.values[MW_PC]) != MW_STEPPED)
            return;
    walk_from(walk, walker, count_ret);
}

static struct mw_window first_window(const struct mw_walker *walker, uintptr_t address)
{
    if (address >= walker->stack_low && address < walker->stack_high)
        return (struct mw_window){walker->stack_low, walker->stack_high};
    uintptr_t page = mw_page_start(address);
    return (struct mw_window){page, page + mw_page_size()};
}

uint32_t mw_slow_walk(struct mw_walker *walker, struct mw_origin origin)
{
    struct walk walk = {
        .registers.values = {[MW_PC] = mw_origin_pc(origin),
                             [MW_SP] = mw_origin_sp(origin),
                             [MW_FP] = origin.record->caller_fp},
        .registers.known = ESSENTIAL,
        .window = first_window(walker, (uintptr_t)origin.record),
    };
    uint32_t count;
    if (walk_from(&walk, walker, &count) == MW_STEP_NEEDS_REGISTER)
        walk_with_all_registers(&walk, walker, origin, &count);
    return count;
}
