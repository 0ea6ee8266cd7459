#include "probe/unwind/slow_walk.h"

#include "ledger/layout.h"
#include "probe/core/sys.h"
#include "probe/unwind/rules.h"
#include "probe/unwind/step.h"

enum {
    WORD = sizeof(uintptr_t),
    PC = MW_REGISTER_PC,
    SP = MW_REGISTER_SP,
    FP = MW_REGISTER_FP,
    ESSENTIAL = 1 << PC | 1 << SP | 1 << FP,
    LARGEST_GUESSED_FRAME = 1 << 20,
};

struct walk {
    struct mw_registers registers;
    struct mw_window window;
    bool interrupted;   /* the PC is where a signal came, not a return address */
    bool all_registers; /* they are followed too, at the cost of a full row for every frame */
};

static enum mw_step leave_frame(struct walk *walk, uintptr_t slot, uintptr_t saved_fp)
{
    uintptr_t *values = walk->registers.values;
    if (!mw_window_read(&walk->window, slot, &values[PC]) ||
        (saved_fp && !mw_window_read(&walk->window, slot - saved_fp * WORD, &values[FP])))
        return MW_STEP_BROKEN;
    values[SP] = slot - (uintptr_t)MW_RETURN_SLOT;
    walk->registers.known = (walk->registers.known & ESSENTIAL) | (saved_fp ? 1 << FP : 0);
    return MW_STEPPED;
}

static bool can_return_to(uintptr_t address)
{
    /* Only addresses in a file are cached, and they have been looked at before. */
    return mw_index_get(&mw_rules.by_return_address, address) ||
           (mw_sys_readable(address - WORD) && mw_follows_call((const uint8_t *)address));
}

/* Most JIT compilers keep a frame pointer. Where they do not, it fails one of these checks. */
static enum mw_step guess_caller(struct walk *walk)
{
    const uintptr_t *values = walk->registers.values;
    if (values[FP] - values[SP] > LARGEST_GUESSED_FRAME ||
        leave_frame(walk, values[FP] + offsetof(struct mw_origin, return_address), 1) !=
            MW_STEPPED ||
        !can_return_to(values[PC]))
        return MW_STEP_BROKEN;
    return MW_STEPPED;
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
    walk->interrupted = false;
    if (kind == MW_RULE_OUTERMOST)
        return MW_STEP_OUTERMOST;
    if (kind == MW_RULE_NO_CFI)
        return guess_caller(walk);
    if (kind == MW_RULE_BY_ROW || walk->all_registers)
        return step_by_row(walk, return_address);
    uintptr_t base = kind == MW_RULE_FROM_SP ? values[SP] + (uintptr_t)MW_RETURN_SLOT : values[FP];
    return leave_frame(walk, base + mw_rule_distance(rule), mw_rule_saved_fp(rule));
}

static enum mw_step walk_from(struct walk *walk, struct mw_walker *walker, uint32_t *count_ret)
{
    const uintptr_t *values = walk->registers.values;
    enum mw_step outcome = MW_STEPPED;
    uint32_t count = 0;
    while (outcome == MW_STEPPED && count < walker->capacity) {
        uintptr_t return_address = values[PC] + walk->interrupted;
        uintptr_t sp = values[SP];
        mw_rule rule = mw_rule_for(return_address);
        walker->fresh[count++].frame = mw_rule_frame(rule);
        outcome = step(walk, return_address, rule);
        if (outcome == MW_STEPPED && (values[PC] < MW_PAGE || values[SP] == sp))
            outcome = MW_STEP_OUTERMOST;
    }
    *count_ret = count;
    return outcome;
}

/* Starts here, where every register can be had, and climbs out through the probe's own frames. */
static MW_NOINLINE void walk_with_all_registers(struct walk *walk, struct mw_walker *walker,
                                                const struct mw_origin *origin, uint32_t *count_ret)
{
    mw_capture_registers(walk->registers.values);
    walk->registers.known = ESSENTIAL | MW_CALLEE_SAVED;
    walk->all_registers = true;
    while (walk->registers.values[SP] <= (uintptr_t)origin)
        if (step_by_row(walk, walk->registers.values[PC]) != MW_STEPPED)
            return;
    walk_from(walk, walker, count_ret);
}

static struct mw_window first_window(const struct mw_walker *walker, uintptr_t address)
{
    if (address >= walker->stack_low && address < walker->stack_high)
        return (struct mw_window){walker->stack_low, walker->stack_high};
    uintptr_t page = address & -(uintptr_t)MW_PAGE;
    return (struct mw_window){page, page + MW_PAGE};
}

uint32_t mw_slow_walk(struct mw_walker *walker, const struct mw_origin *origin)
{
    struct walk walk = {
        .registers.values =
            {[PC] = origin->return_address, [SP] = mw_origin_sp(origin), [FP] = origin->caller_fp},
        .registers.known = ESSENTIAL,
        .window = first_window(walker, (uintptr_t)origin),
    };
    uint32_t count;
    if (walk_from(&walk, walker, &count) == MW_STEP_NEEDS_REGISTER)
        walk_with_all_registers(&walk, walker, origin, &count);
    return count;
}
