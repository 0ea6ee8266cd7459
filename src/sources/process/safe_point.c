#include "sources/process/safe_point.h"

#include <linux/futex.h>

#include "base/glibc.h"
#include "base/text.h"
#include "sources/process/syscalls.h"

enum {

    MOST_ABOVE_THREAD_POINTER = MW_LOCALS_ARE_ABOVE ? 1 << 20 : 16 << 10
};

bool mw_is_loader(const struct mw_module *module)
{
    return module && module->is_libc && mw_starts_with(module->name, "ld-");
}

/* A coroutine's stack lies in the heap, where its end is not known. */
static bool has_room(const struct mw_target *target, const struct mw_stop *stop)
{
    const uint64_t pointer = mw_registers_of(&stop->raw).values[MW_SP];
    const struct mw_mapping *stack = mw_target_mapping(target, pointer);
    return stack && pointer - stack->start >= MW_BORROWED_STACK &&
           (mw_equal(stack->path, "[stack]") ||
            (!stack->path && stop->thread_pointer > pointer && stop->thread_pointer < stack->end &&
             stack->end - stop->thread_pointer < MOST_ABOVE_THREAD_POINTER));
}

/* libc waits for its own locks with a plain FUTEX_WAIT, and for the program's condition variables,
 * semaphores and threads with a bitset. */
static bool waits_for_the_program(struct mw_target *target, const struct mw_stop *stop,
                                  uint64_t entry_address)
{
    const struct mw_syscall call = stop->call;
    const enum mw_wait wait = mw_syscall_kind(&call).wait;
    if (!mw_is_interrupted(stop) || wait == MW_WAIT_KERNEL || wait == MW_WAIT_OUTPUT)
        return false;
    return wait != MW_WAIT_FUTEX ||
           (call.arguments[1] & (uint64_t)FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET ||
           mw_matches_any(mw_function_at(target, entry_address),
                          MW_PATTERNS("syscall", "*pthread_mutex_lock", "*pthread_barrier_wait",
                                      "*pthread_cond_*wait"));
}

static bool is_system(const struct mw_module *module)
{
    return module->is_libc || mw_equal(module->name, "[vdso]");
}

bool mw_is_at_safe_point(struct mw_target *target, const struct mw_stop *stop)
{
    const struct mw_registers registers = mw_registers_of(&stop->raw);
    const struct mw_module *innermost = mw_module_at(target, registers.values[MW_PC]);
    if (!innermost || (is_system(innermost) && !mw_is_interrupted(stop)) || !has_room(target, stop))
        return false;
    struct mw_native_stack stack = {0};
    mw_unwind(target, registers, &stack);

    /* From the inside out, a stack may have a wait in libc, the program's frames, and libc's
     * start-up code. Only the program's entry point may lie beyond that. */
    enum { IN_WAIT, IN_PROGRAM, IN_START_UP, UNSAFE } part = stack.is_cut ? UNSAFE : IN_WAIT;
    uint64_t entry_address = 0;
    mw_vec_each (frame, &stack.frames) {
        const struct mw_module *module = mw_module_at(target, frame->address);
        const bool is_entry_point =
            frame == mw_vec_last(&stack.frames) &&
            frame->address - target->program_address <= MW_LONGEST_ENTRY_CODE;
        if (part == UNSAFE || !module || frame->is_signal_frame || mw_is_loader(module) ||
            mw_has_other_malloc(module) ||
            (part == IN_START_UP && !is_system(module) && !is_entry_point))
            part = UNSAFE;
        else if (is_system(module) && part == IN_WAIT)
            entry_address = frame->address;
        else if (is_system(module))
            part = IN_START_UP;
        else if (part != IN_START_UP)
            part = IN_PROGRAM;
    }
    mw_vec_deinit(&stack.frames);
    return part == IN_START_UP &&
           (!entry_address || waits_for_the_program(target, stop, entry_address));
}
