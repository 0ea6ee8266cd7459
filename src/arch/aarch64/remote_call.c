/* A thread's `vectors` are the records that follow the registers in a signal's frame. */
#include "arch/remote_call.h"

#include "arch/aarch64/encoding.h"
#include "arch/aarch64/replay.h"
#include "arch/decode.h"

/* Older headers lack these. */
enum { NOTE_SVE = 0x405, NOTE_STREAMING = 0x40b, NOTE_SHADOW_STACK = 0x410 };
#define SCALABLE_MAGIC UINT32_C(0x53564501)

enum { BRANCH_TYPE = 3 << 10, STACK_ALIGNMENT = 16 };

/* The start of those two notes on vectors. Registers follow, laid out as in a signal's frame. */
struct scalable_note {
    uint32_t size;
    uint32_t most_size;
    uint16_t length; /* of a vector, in bytes */
    uint16_t most_length;
    uint16_t flags;
    uint16_t unused;
};

struct scalable_record {
    struct _aarch64_ctx head;
    uint16_t length;
    uint16_t unused[3];
};

_Static_assert(sizeof(struct scalable_note) == sizeof(struct scalable_record),
               "one replaces the other");

/* The kernel's struct rt_sigframe. */
struct signal_frame {
    siginfo_t unused;
    ucontext_t context;
};

/* 0 unless the thread has more in these registers than their lowest 128 bits. */
static size_t scalable_size(uint32_t tid, unsigned kind)
{
    enum { IS_LIVE = 1, VECTORS = 32, PREDICATES = 17 };
    struct scalable_note note;
    return mw_read_note(tid, kind, &note, sizeof note) && note.flags & IS_LIVE &&
                   note.size > sizeof note
               ? mw_round_up(sizeof note + note.length * (VECTORS * 8U + PREDICATES) / 8,
                             STACK_ALIGNMENT)
               : 0;
}

/* A call that mw_repeat_call has kept from restart_syscall must stay so. */
static bool replay_as_decided(uint32_t tid, struct mw_stop *stop)
{
    return mw_replay(tid, stop->result == -ERESTARTNOHAND, stop);
}

/* Ordinary code cannot run in the streaming mode of matrix kernels, and a shadow stack allows no
 * return that had no call. */
bool mw_ready_for_call(uint32_t tid, struct mw_stop *stop)
{
    uint64_t shadow_stack[3] = {0};
    mw_read_note(tid, NOTE_SHADOW_STACK, shadow_stack, sizeof shadow_stack);
    if (shadow_stack[0] & 1 || scalable_size(tid, NOTE_STREAMING))
        return false;
    return !mw_is_interrupted(stop) || (replay_as_decided(tid, stop) && mw_is_interrupted(stop) &&
                                        mw_tracee_status(tid) == MW_TRACEE_INTERRUPTED);
}

bool mw_save_vectors(uint32_t tid, struct mw_thread_state *state)
{
    struct user_fpsimd_struct saved;
    struct fpsimd_context *plain = (void *)state->vectors;
    const size_t size = scalable_size(tid, NOTE_SVE);
    if (!mw_read_note(tid, NT_PRFPREG, &saved, sizeof saved) ||
        sizeof *plain + size >= sizeof((mcontext_t *)NULL)->__reserved)
        return false;
    *plain = (struct fpsimd_context){{FPSIMD_MAGIC, sizeof *plain}, saved.fpsr, saved.fpcr};
    memcpy(plain->vregs, saved.vregs, sizeof saved.vregs);
    state->vector_size = sizeof *plain + size;
    if (!size)
        return true;
    struct scalable_note note;
    if (!mw_read_note(tid, NOTE_SVE, plain + 1, size))
        return false;
    memcpy(&note, plain + 1, sizeof note);
    memcpy(plain + 1, &(struct scalable_record){{SCALABLE_MAGIC, (uint32_t)size}, note.length},
           sizeof note);
    return true;
}

struct user_regs_struct mw_prepare_call(const struct mw_thread_state *state,
                                        const struct mw_remote_call *call,
                                        struct mw_buffer *stack_ret)
{
    struct user_regs_struct start = state->stop.raw;
    /* The flags of the signal stack are not valid together, so the kernel leaves it as it is. */
    struct signal_frame frame = {
        .context.uc_stack.ss_flags = SS_ONSTACK | SS_DISABLE,
        .context.uc_mcontext = {.sp = start.sp, .pc = start.pc, .pstate = start.pstate}};
    memcpy(&frame.context.uc_sigmask, &state->signal_mask, sizeof state->signal_mask);
    memcpy(frame.context.uc_mcontext.regs, start.regs, sizeof start.regs);
    memcpy(frame.context.uc_mcontext.__reserved, state->vectors, state->vector_size);
    mw_buffer_resize(stack_ret, 0);
    mw_buffer_add(stack_ret, &frame, sizeof frame);
    mw_buffer_add(stack_ret, call->text ?: "", strlen(call->text ?: "") + 1);

    start.sp = (start.sp - stack_ret->size) & -(uint64_t)STACK_ALIGNMENT;
    start.pc = call->function;
    start.regs[0] = call->text ? start.sp + sizeof frame : 0;
    start.regs[1] = call->number;
    start.regs[MW_LINK] = call->signal_return;
    start.pstate &= ~(uint64_t)BRANCH_TYPE;
    return start;
}

struct user_regs_struct mw_abandoning(struct user_regs_struct start, uint64_t signal_return)
{
    start.pc = signal_return;
    return start;
}

static bool restore_vectors(uint32_t tid, const struct mw_thread_state *state)
{
    const struct fpsimd_context *plain = (const void *)state->vectors;
    struct user_fpsimd_struct saved = {.fpsr = plain->fpsr, .fpcr = plain->fpcr};
    memcpy(saved.vregs, plain->vregs, sizeof saved.vregs);
    return mw_write_note(tid, NT_PRFPREG, &saved, sizeof saved);
}

/* x7 cannot be set while a thread enters a call, so this one gets a harmless call in place of its
 * return. It is moved back first, and would still return by itself if memwhy died. */
void mw_finish_call(uint32_t tid, struct mw_thread_state *state)
{
    struct mw_stop returning;
    if (!mw_is_interrupted(&state->stop) || !mw_stop_read(tid, &returning))
        return;
    returning.raw.pc -= MW_SIGNAL_RETURN_SIZE;
    struct user_regs_struct waiting = state->stop.raw;
    if (state->stop.result == -ERESTART_RESTARTBLOCK)
        waiting.regs[MW_SYSCALL_REGISTER] = SYS_restart_syscall;
    if (mw_write_registers(tid, &returning.raw) && mw_replace_call(tid, SYS_getpid) &&
        restore_vectors(tid, state) &&
        ptrace(PTRACE_SETSIGMASK, tid, sizeof state->signal_mask, &state->signal_mask) == 0 &&
        mw_write_registers(tid, &waiting))
        (void)!replay_as_decided(tid, &state->stop);
}
