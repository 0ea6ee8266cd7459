#include "arch/remote_call.h"

#include <cpuid.h>
#include <errno.h>
#include <string.h>
#include <sys/uio.h>

#define LONGEST_RETURN (30 * MW_SECOND)

enum { RED_ZONE = 128, SYSCALL_SIZE = 2, DIRECTION_FLAG = 0x400 };

/* In the XSAVE area. */
enum { SOFTWARE_BYTES = 464, HEADER = 512, LEAST_VECTOR_SIZE = 576, VECTOR_ALIGNMENT = 64 };

/* The kernel's struct rt_sigframe. */
struct signal_frame {
    uint64_t return_address;
    uint64_t flags;
    uint64_t link;
    stack_t signal_stack;
    struct sigcontext context;
    uint64_t signal_mask;
    siginfo_t unused;
};

bool mw_ready_for_call(uint32_t tid MW_UNUSED, struct mw_stop *stop MW_UNUSED)
{
    return true;
}

bool mw_save_vectors(uint32_t tid, struct mw_thread_state *state)
{
    struct iovec vectors = {state->vectors, sizeof state->vectors};
    state->vector_note = NT_X86_XSTATE;
    if (ptrace(PTRACE_GETREGSET, tid, state->vector_note, &vectors) != 0 && errno == ENODEV)
        state->vector_note = NT_PRFPREG;
    const bool is_saved = ptrace(PTRACE_GETREGSET, tid, state->vector_note, &vectors) == 0;
    state->vector_size = vectors.iov_len;
    return is_saved && vectors.iov_len < sizeof state->vectors;
}

/* ptrace gives room for every feature of the processor. The kernel refuses a frame with more than
 * the thread may use, so it ends after the last one that is in use. */
static void add_vectors(const struct mw_thread_state *state, struct mw_buffer *ret)
{
    if (state->vector_note == NT_PRFPREG) {
        mw_buffer_add(ret, state->vectors, state->vector_size);
        return;
    }
    uint64_t features;
    memcpy(&features, state->vectors + HEADER, sizeof features);
    uint32_t size = LEAST_VECTOR_SIZE;
    for (unsigned feature = 2, length, offset, unused; feature < 64; feature++)
        if (features >> feature & 1 &&
            __get_cpuid_count(0xd, feature, &length, &offset, &unused, &unused))
            size = mw_max(size, offset + length);
    size = (uint32_t)mw_min(size, state->vector_size);
    const struct _fpx_sw_bytes description = {
        FP_XSTATE_MAGIC1, size + (uint32_t)FP_XSTATE_MAGIC2_SIZE, features | 3, size};
    const size_t start = ret->size;
    mw_buffer_add(ret, state->vectors, size);
    memcpy(ret->bytes + start + SOFTWARE_BYTES, &description, sizeof description);
    mw_buffer_add_uint(ret, FP_XSTATE_MAGIC2, FP_XSTATE_MAGIC2_SIZE);
}

static struct sigcontext context_of(const struct mw_stop *stop, uint64_t vectors)
{
    const struct user_regs_struct *raw = &stop->raw;
    const bool restarts = mw_is_interrupted(stop);
    return (struct sigcontext){.r8 = raw->r8,
                               .r9 = raw->r9,
                               .r10 = raw->r10,
                               .r11 = raw->r11,
                               .r12 = raw->r12,
                               .r13 = raw->r13,
                               .r14 = raw->r14,
                               .r15 = raw->r15,
                               .rdi = raw->rdi,
                               .rsi = raw->rsi,
                               .rbp = raw->rbp,
                               .rbx = raw->rbx,
                               .rdx = raw->rdx,
                               .rcx = raw->rcx,
                               .rsp = raw->rsp,
                               .eflags = raw->eflags,
                               .rax = restarts ? raw->orig_rax : raw->rax,
                               .rip = restarts ? raw->rip - SYSCALL_SIZE : raw->rip,
                               .cs = (uint16_t)raw->cs,
                               .__pad0 = (uint16_t)raw->ss,
                               .__fpstate_word = vectors};
}

struct user_regs_struct mw_prepare_call(const struct mw_thread_state *state,
                                        const struct mw_remote_call *call,
                                        struct mw_buffer *stack_ret)
{
    enum { HAS_VECTORS = 1, HAS_SS = 2 | 4 };
    /* A function starts with its stack pointer 8 bytes below a multiple of 16. */
    const size_t vectors_offset = mw_round_up(sizeof(struct signal_frame), VECTOR_ALIGNMENT) + 8;
    mw_buffer_resize(stack_ret, 0);
    memset(mw_buffer_reserve(stack_ret, vectors_offset), 0, vectors_offset);
    mw_buffer_resize(stack_ret, vectors_offset);
    add_vectors(state, stack_ret);
    const size_t text_offset = stack_ret->size;
    mw_buffer_add(stack_ret, call->text ?: "", strlen(call->text ?: "") + 1);
    const uint64_t bottom =
        ((state->stop.raw.rsp - RED_ZONE - stack_ret->size) & -(uint64_t)VECTOR_ALIGNMENT) - 8;

    /* The flags of the signal stack are not valid together, so the kernel leaves it as it is. */
    const struct signal_frame frame = {call->signal_return, HAS_VECTORS | HAS_SS,
                                       .signal_stack.ss_flags = SS_ONSTACK | SS_DISABLE,
                                       .context = context_of(&state->stop, bottom + vectors_offset),
                                       .signal_mask = state->signal_mask};
    memcpy(stack_ret->bytes, &frame, sizeof frame);
    struct user_regs_struct start = state->stop.raw;
    start.rip = call->function;
    start.rsp = bottom;
    start.rdi = call->text ? bottom + text_offset : 0;
    start.rsi = call->number;
    start.rax = 0;
    start.orig_rax = -(uint64_t)1; /* or the kernel would move back to restart a system call */
    start.eflags &= ~(uint64_t)DIRECTION_FLAG;
    return start;
}

struct user_regs_struct mw_abandoning(struct user_regs_struct start, uint64_t signal_return)
{
    start.rip = signal_return;
    start.rsp += sizeof signal_return;
    return start;
}

void mw_finish_call(uint32_t tid, struct mw_thread_state *state)
{
    if (!mw_is_interrupted(&state->stop))
        return;
    if (state->stop.result == -ERESTART_RESTARTBLOCK) {
        struct user_regs_struct sleeping = state->stop.raw;
        sleeping.orig_rax = SYS_restart_syscall;
        sleeping.rax = -(uint64_t)ENOSYS;
        if (ptrace(PTRACE_SETREGSET, tid, state->vector_note,
                   &(struct iovec){state->vectors, state->vector_size}) == 0 &&
            ptrace(PTRACE_SETSIGMASK, tid, sizeof state->signal_mask, &state->signal_mask) == 0)
            mw_write_registers(tid, &sleeping);
        return;
    }
    ptrace(PTRACE_SYSCALL, tid, NULL, NULL);
    if (mw_tracee_await(tid, LONGEST_RETURN) != MW_TRACEE_AT_SYSCALL)
        return;
    ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
    ptrace(PTRACE_CONT, tid, NULL, NULL);
    if (mw_tracee_await(tid, LONGEST_RETURN) >> 8 == PTRACE_EVENT_STOP)
        mw_write_registers(tid, &state->stop.raw);
}
