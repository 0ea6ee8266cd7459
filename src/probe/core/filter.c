#include "probe/core/filter.h"

#include <linux/seccomp.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "arch/arch.h"

/* Twice what the kernel takes in all, since each filter is added once as a trial. */
enum { MOST_FILTERS = 256, MOST_INSTRUCTIONS = 2 * 32768 };

bool mw_has_filter;

/* They outlive a fork, as the kernel's do. A filter of one thread is taken to bind them all. */
static struct {
    uint32_t count;
    bool forbids_all;
    bool had_none; /* at the start */
    struct sock_fprog programs[MOST_FILTERS];
    size_t instruction_count;
    struct sock_filter instructions[MOST_INSTRUCTIONS];
} filters;

static bool is_confined(void)
{
    return mw_raw_syscall(SYS_prctl, PR_GET_SECCOMP, 0, 0, 0, 0, 0) != 0;
}

void mw_filters_init(void)
{
    filters.had_none = !is_confined();
}

bool mw_has_unseen_filter(void)
{
    return filters.had_none && !mw_peek(mw_has_filter) && is_confined();
}

uint32_t mw_filter_add(const struct sock_fprog *program)
{
    const size_t length = program ? program->len : 0;
    const size_t first = __atomic_fetch_add(&filters.instruction_count, length, __ATOMIC_RELAXED);
    const uint32_t number = __atomic_fetch_add(&filters.count, 1, __ATOMIC_RELAXED);
    if (length && number < MOST_FILTERS && first + length <= MOST_INSTRUCTIONS) {
        filters.programs[number].filter =
            memcpy(&filters.instructions[first], program->filter, length * sizeof *program->filter);
        /* The length publishes the instructions. The kernel gets the filter only afterwards. */
        mw_publish(filters.programs[number].len, program->len);
    } else {
        mw_poke(filters.forbids_all, true);
    }
    mw_publish(mw_has_filter, true);
    return number;
}

void mw_filter_withdraw(uint32_t number)
{
    if (number < MOST_FILTERS && filters.programs[number].filter)
        mw_publish(filters.programs[number].len, 0);
    else
        mw_poke(filters.forbids_all, false);
}

static uint32_t calculate(uint16_t operation, uint32_t left, uint32_t right)
{
    switch (operation) {
    case BPF_ADD:
        return left + right;
    case BPF_SUB:
        return left - right;
    case BPF_MUL:
        return left * right;
    case BPF_DIV:
        return right ? left / right : 0;
    case BPF_AND:
        return left & right;
    case BPF_OR:
        return left | right;
    case BPF_XOR:
        return left ^ right;
    case BPF_LSH:
        return left << right % 32;
    case BPF_RSH:
        return left >> right % 32;
    default:
        return -left;
    }
}

static bool holds(uint16_t test, uint32_t left, uint32_t right)
{
    return test == BPF_JEQ   ? left == right
           : test == BPF_JGT ? left > right
           : test == BPF_JGE ? left >= right
                             : left & right;
}

static uint32_t load(struct sock_filter step, const struct seccomp_data *call,
                     const uint32_t *memory)
{
    uint32_t word = BPF_MODE(step.code) == BPF_LEN ? sizeof *call : step.k;
    if (BPF_MODE(step.code) == BPF_MEM)
        word = memory[step.k % BPF_MEMWORDS];
    else if (BPF_MODE(step.code) == BPF_ABS && step.k <= sizeof *call - sizeof word)
        memcpy(&word, (const char *)call + step.k, sizeof word);
    return word;
}

/* The kernel may not have checked the filter yet, so any instruction is safe to run. */
/* Without `has_arguments`, a filter that looks at them is taken to refuse. */
static uint32_t run(const struct sock_filter *steps, size_t length, const struct seccomp_data *call,
                    bool has_arguments)
{
    uint32_t memory[BPF_MEMWORDS] = {0};
    uint32_t a = 0;
    uint32_t x = 0;
    for (size_t at = 0; at < length; at++) {
        const struct sock_filter step = steps[at];
        const uint32_t operand = BPF_SRC(step.code) == BPF_X ? x : step.k;
        switch (BPF_CLASS(step.code)) {
        case BPF_LD:
            if (!has_arguments && BPF_MODE(step.code) == BPF_ABS &&
                step.k >= offsetof(struct seccomp_data, args))
                return SECCOMP_RET_KILL_PROCESS;
            a = load(step, call, memory);
            break;
        case BPF_LDX:
            x = load(step, call, memory);
            break;
        case BPF_ST:
        case BPF_STX:
            memory[step.k % BPF_MEMWORDS] = BPF_CLASS(step.code) == BPF_ST ? a : x;
            break;
        case BPF_ALU:
            a = calculate(BPF_OP(step.code), a, operand);
            break;
        case BPF_JMP:
            at += BPF_OP(step.code) == BPF_JA            ? step.k
                  : holds(BPF_OP(step.code), a, operand) ? step.jt
                                                         : step.jf;
            break;
        case BPF_RET:
            return BPF_RVAL(step.code) == BPF_A ? a : step.k;
        default:
            a = x = BPF_MISCOP(step.code) == BPF_TAX ? a : x;
        }
    }
    return SECCOMP_RET_KILL_PROCESS;
}

MW_NOINLINE bool mw_filter_allows(long number, const long *arguments)
{
    struct seccomp_data call = {(int)number, MW_AUDIT_ARCH, (uintptr_t)mw_filter_allows};
    if (arguments)
        memcpy(call.args, arguments, sizeof call.args);
    for (uint32_t at = 0; at < mw_min(mw_peek(filters.count), MOST_FILTERS); at++) {
        const size_t length = mw_acquire(filters.programs[at].len);
        const uint32_t action = length
                                    ? run(filters.programs[at].filter, length, &call, arguments) &
                                          SECCOMP_RET_ACTION_FULL
                                    : SECCOMP_RET_ALLOW;
        if (action != SECCOMP_RET_ALLOW && action != SECCOMP_RET_LOG)
            return false;
    }
    return !mw_peek(filters.forbids_all);
}

bool mw_filter_allows_all(const long *numbers, size_t count, const long *arguments)
{
    for (size_t at = 0; at < count; at++)
        if (mw_peek(mw_has_filter) && !mw_filter_allows(numbers[at], arguments))
            return false;
    return true;
}
