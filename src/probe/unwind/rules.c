#include "probe/unwind/rules.h"

#include <string.h>
#include <sys/auxv.h>

#include "arch/decode.h"
#include "base/glibc.h"
#include "ledger/layout.h"
#include "probe/core/lock.h"
#include "probe/core/memory.h"
#include "probe/core/sys.h"
#include "probe/unwind/modules.h"

enum { WORD = sizeof(uintptr_t) };

struct mw_rules mw_rules;

static struct writers {
    uint32_t lock;
    struct mw_index rows_by_return_address;
} writers;

static struct {
    uint32_t lock;    /* never waited for */
    uint32_t unloads; /* the bookmarks are valid for this value of mw_rules.unloads */
    struct mw_cfi_workspace space;
} reading;

bool mw_rules_reset(void)
{
    reading.lock = 0;
    reading.unloads = UINT32_MAX;
    mw_rules.unloads = writers.lock = 0;
    return mw_index_init(&mw_rules.by_return_address, 1024) &&
           mw_index_init(&writers.rows_by_return_address, 16);
}

static mw_rule plain_rule(enum mw_rule_kind kind)
{
    return (uint64_t)kind << 28;
}

/* How many words below the top a frame of `size` bytes has saved a register; -1 if it has not. */
static int64_t depth_of(const struct mw_recovery *how, int64_t size)
{
    const int64_t below_cfa = -(int64_t)how->offset;
    return how->kind == MW_AT_OFFSET && below_cfa > 0 && below_cfa <= size && below_cfa % WORD == 0
               ? below_cfa / WORD - 1
               : -1;
}

static mw_rule summarize(const struct mw_row *row)
{
    const mw_rule unusual = plain_rule(MW_RULE_BY_ROW);
    if (row->registers[MW_PC].kind == MW_UNDEFINED)
        return plain_rule(MW_RULE_OUTERMOST);
    const int64_t size = row->cfa.offset;
    const int64_t depth = depth_of(&row->registers[MW_PC], size);
    if (row->is_signal_frame || depth < 0 || depth >> MW_DEPTH_BITS ||
        row->registers[MW_SP].kind != MW_UNCHANGED || row->cfa.kind != MW_IN_REGISTER ||
        size / MW_DISTANCE_UNIT >> MW_DISTANCE_BITS || size % WORD)
        return unusual;

    int64_t saved_fp = 0;
    if (row->registers[MW_FP].kind != MW_UNCHANGED) {
        saved_fp = depth_of(&row->registers[MW_FP], size) - depth;
        if (saved_fp < 1 || saved_fp >> MW_SAVED_FP_BITS)
            return unusual;
    }
    const bool is_from_fp = row->cfa.base == MW_FP && saved_fp;
    if (!is_from_fp && row->cfa.base != MW_SP)
        return unusual;
    const int64_t distance = (is_from_fp ? size - WORD : size) / MW_DISTANCE_UNIT;
    return (uint64_t)((distance << MW_DEPTH_BITS | depth) << MW_SAVED_FP_BITS | saved_fp) << 32 |
           plain_rule(is_from_fp ? MW_RULE_FROM_FP : MW_RULE_FROM_SP);
}

/* For code without unwind data. Succeeds if it is what a signal's handler returns to. */
static bool describe_signal_return(uintptr_t code, struct mw_row *ret)
{
    if (!mw_sys_readable(code) || !mw_is_bare_signal_return((const uint8_t *)code))
        return false;
    *ret = (struct mw_row){.cfa = {MW_IN_REGISTER, MW_SP}, .is_signal_frame = true};
    for (int number = 0; number < MW_REGISTER_COUNT; number++)
        ret->registers[number] =
            (struct mw_recovery){MW_AT_OFFSET, .offset = MW_SIGNAL_REGISTERS + number * WORD};
    return true;
}

static bool find_row(const struct mw_object *object, uintptr_t address,
                     struct mw_cfi_workspace *space)
{
    return space && (mw_cfi_find_row(object, address, space) ||
                     describe_signal_return(address + 1, &space->row));
}

static void remember(struct mw_index *index, uintptr_t return_address, uint64_t value)
{
    if (!mw_lock(&writers.lock, MW_LOCK_RULES))
        return;
    (void)!mw_index_put(index, return_address, value); /* failure has stopped the recording */
    mw_unlock(&writers.lock);
}

static struct mw_cfi_workspace *take_workspace(void)
{
    if (!mw_lock_try(&reading.lock, MW_LOCK_BOOKMARKS))
        return mw_sys_map(sizeof reading.space);
    const uint32_t unloads = mw_acquire(mw_rules.unloads);
    for (size_t i = 0; reading.unloads != unloads && i < mw_countof(reading.space.marks); i++)
        reading.space.marks[i].entry = NULL;
    reading.unloads = unloads;
    return &reading.space;
}

static void return_workspace(struct mw_cfi_workspace **space)
{
    if (*space == &reading.space)
        mw_unlock(&reading.lock);
    else if (*space)
        mw_syscall(munmap, *space, sizeof **space);
}

#define mw_autoreturn __attribute__((cleanup(return_workspace)))

static mw_rule rule_at(const struct mw_object *object, uintptr_t address)
{
    mw_autoreturn struct mw_cfi_workspace *space = take_workspace();
    if (find_row(object, address, space))
        return summarize(&space->row);
    return plain_rule(address - getauxval(AT_ENTRY) < MW_LONGEST_ENTRY_CODE ? MW_RULE_OUTERMOST
                                                                            : MW_RULE_NO_CFI);
}

MW_NOINLINE mw_rule mw_rule_decode(uintptr_t return_address)
{
    uintptr_t call = return_address - 1; /* the return address itself may be in the next function */
    struct mw_object object;
    if (!mw_modules_find(call, &object)) /* not cached: generated code comes and goes unseen */
        return plain_rule(MW_RULE_NO_CFI) | MW_FRAME_GENERATED;

    const mw_rule rule = rule_at(&object, call) | mw_modules_frame(&object, call);
    remember(&mw_rules.by_return_address, return_address, rule);
    return rule;
}

static size_t expressions_size(const struct mw_row *row)
{
    size_t size = row->cfa.expression_size;
    for (unsigned number = 0; number < MW_REGISTER_COUNT; number++)
        size += row->registers[number].expression_size;
    return size;
}

static uint8_t *move_expression(struct mw_recovery *recovery, uint8_t *to)
{
    if (recovery->expression_size)
        recovery->expression = memcpy(to, recovery->expression, recovery->expression_size);
    return to + recovery->expression_size;
}

/* The copy owns its expressions, so it never points into an object that has been unloaded. */
static const struct mw_row *copy_row(const struct mw_row *row)
{
    struct mw_row *copy = mw_memory_take(sizeof *row + expressions_size(row));
    if (!copy)
        return NULL;
    *copy = *row;
    uint8_t *next = move_expression(&copy->cfa, (uint8_t *)(copy + 1));
    for (unsigned number = 0; number < MW_REGISTER_COUNT; number++)
        next = move_expression(&copy->registers[number], next);
    return copy;
}

static const struct mw_row *row_at(const struct mw_object *object, uintptr_t address)
{
    mw_autoreturn struct mw_cfi_workspace *space = take_workspace();
    return find_row(object, address, space) ? copy_row(&space->row) : NULL;
}

static MW_NOINLINE const struct mw_row *decode_row(uintptr_t return_address)
{
    struct mw_object object;
    const struct mw_row *row =
        mw_modules_find(return_address - 1, &object) ? row_at(&object, return_address - 1) : NULL;
    if (row)
        remember(&writers.rows_by_return_address, return_address, (uintptr_t)row);
    return row;
}

const struct mw_row *mw_rule_row(uintptr_t return_address)
{
    uintptr_t known = mw_index_get(&writers.rows_by_return_address, return_address);
    return known ? (const struct mw_row *)known : decode_row(return_address);
}

MW_NOINLINE void mw_rules_loader_frees(const void *block)
{
    struct mw_object gone;
    if (!mw_modules_retire(block, &gone) || !mw_lock(&writers.lock, MW_LOCK_RULES))
        return;
    mw_index_erase_range(&mw_rules.by_return_address, gone.start + 1, gone.end + 1);
    mw_index_erase_range(&writers.rows_by_return_address, gone.start + 1, gone.end + 1);
    /* A walk that acquires the new count finds the rules erased. */
    mw_publish(mw_rules.unloads, mw_rules.unloads + 1);
    mw_unlock(&writers.lock);
}
