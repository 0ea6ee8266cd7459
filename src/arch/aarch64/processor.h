/* AArch64. arch.h includes this, and explains each name. */
#pragma once

#include <arm_neon.h>
#include <errno.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <ucontext.h>
#include <unistd.h>

enum { MW_MACHINE = EM_AARCH64, MW_ADDRESS_BITS = 48, MW_LARGEST_PAGE = 64 << 10 };
#define MW_AUDIT_ARCH AUDIT_ARCH_AARCH64

/* 4, 16 or 64 KiB, as the kernel was built. */
MW_INLINE size_t mw_page_size(void)
{
    return (size_t)getpagesize();
}

enum { MW_FP = 29, MW_SP = 31, MW_PC = 32, MW_REGISTER_COUNT, MW_HAS_LINK_REGISTER = true };
enum { MW_LINK = 30 };
#define MW_CALLEE_SAVED (MW_BIT(MW_FP + 1) - MW_BIT(19))

MW_INLINE uintptr_t mw_strip_signature(uintptr_t return_address)
{
    register uintptr_t link __asm__("x30") = return_address;
    __asm__("hint 7"
            : "+r"(link)); /* xpaclri, which does nothing on a processor that cannot sign */
    return link;
}

/* The record may be anywhere in its frame, so it does not tell where the caller's frame starts. */
struct mw_origin {
    const struct mw_frame_record *record;
    uintptr_t caller_sp;
};

/* Clang's __builtin_dwarf_cfa is only the frame pointer. */
#ifdef __clang__
#define MW_ORIGIN ((struct mw_origin){__builtin_frame_address(0), (uintptr_t)__builtin_sponentry()})
#else
#define MW_ORIGIN ((struct mw_origin){__builtin_frame_address(0), (uintptr_t)__builtin_dwarf_cfa()})
#endif

MW_INLINE uintptr_t mw_origin_sp(struct mw_origin origin)
{
    return origin.caller_sp;
}

/* Using x30 makes the function save its return address before it gets here. */
MW_INLINE void mw_capture_registers(uintptr_t ret[static MW_REGISTER_COUNT])
{
    register uintptr_t *place __asm__("x0") = ret;
    __asm__ volatile("stp x19, x20, [x0, 19*8]\n"
                     "stp x21, x22, [x0, 21*8]\n"
                     "stp x23, x24, [x0, 23*8]\n"
                     "stp x25, x26, [x0, 25*8]\n"
                     "stp x27, x28, [x0, 27*8]\n"
                     "str x29, [x0, 29*8]\n"
                     "mov x1, sp\n"
                     "adr x30, .\n"
                     "stp x1, x30, [x0, 31*8]\n"
                     :
                     : "r"(place)
                     : "x1", "x30", "memory");
}

enum {
    MW_LONGEST_CALL = 4,
    MW_STUB_SIZE = 24,
    MW_SIGNAL_REGISTERS = sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs),
};

#define MW_SUPERVISOR_CALL UINT32_C(0xd4000001) /* svc 0 */

#define MW_OLD_SYSCALL(name, otherwise) (otherwise)

MW_INLINE long mw_raw_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    register long x0 __asm__("x0") = a;
    register long x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d;
    register long x4 __asm__("x4") = e;
    register long x5 __asm__("x5") = f;
    register long x8 __asm__("x8") = number;
    __asm__ volatile("svc 0"
                     : "+r"(x0), "+r"(x8)
                     : "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return x0;
}

MW_INLINE const void *mw_choose(uintptr_t condition, const void *a, const void *b)
{
    __asm__("cmp %1, 0\n"
            "csel %0, %2, %0, ne"
            : "+r"(b)
            : "r"(condition), "r"(a)
            : "cc");
    return b;
}

/* `hint 34` is bti c. A jump through x16 may land on another, as a call would. */
#define MW_TRAMPOLINE(route)                                                                       \
    "hint 34\n"                                                                                    \
    "stp x29, x30, [sp, -32]!\n"                                                                   \
    ".cfi_def_cfa_offset 32\n"                                                                     \
    ".cfi_offset x29, -32\n"                                                                       \
    ".cfi_offset x30, -24\n"                                                                       \
    "mov x29, sp\n"                                                                                \
    "stp x0, x1, [sp, 16]\n"                                                                       \
    "mov x2, x30\n"                                                                                \
    "bl " #route "\n"                                                                              \
    "mov x16, x0\n"                                                                                \
    "ldp x0, x1, [sp, 16]\n"                                                                       \
    "ldp x29, x30, [sp], 32\n"                                                                     \
    ".cfi_def_cfa_offset 0\n"                                                                      \
    ".cfi_restore x29\n"                                                                           \
    ".cfi_restore x30\n"                                                                           \
    "br x16\n"

static inline bool mw_is_address_relocation(uint64_t type)
{
    return type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT || type == R_AARCH64_ABS64;
}

/* The kernel follows the registers with a list of records. One has the cause of a fault. */
static inline bool mw_fault_was_write(const mcontext_t *context)
{
    enum { CLASS_SHIFT = 26, DATA_ABORT = 0x24, WRITE = 1 << 6 };
    for (const struct _aarch64_ctx *record = (const void *)context->__reserved; record->size;
         record = (const void *)((const char *)record + record->size)) {
        const uint64_t cause = ((const struct esr_context *)record)->esr;
        if (record->magic == ESR_MAGIC)
            return (uint32_t)cause >> CLASS_SHIFT == DATA_ABORT && cause & WRITE;
    }
    return false;
}

static inline struct mw_interruption mw_interruption_of(const ucontext_t *context)
{
    const mcontext_t *at = &context->uc_mcontext;
    const bool has_failed_call = (long)at->regs[0] == -EINTR && at->pc % MW_SMALLEST_PAGE &&
                                 ((const uint32_t *)at->pc)[-1] == MW_SUPERVISOR_CALL;
    return (struct mw_interruption){(const uintptr_t *)at->regs, mw_countof(at->regs), at->sp,
                                    mw_fault_was_write(at), has_failed_call};
}

/* The kernel supplies the code that a handler returns to. */
static inline void mw_set_raw_handler(int number, void (*handler)(int, siginfo_t *, void *))
{
    const uintptr_t action[] = {(uintptr_t)handler, SA_SIGINFO | SA_RESTART | SA_ONSTACK, 0,
                                UINT64_MAX};
    mw_raw_syscall(SYS_rt_sigaction, number, (long)action, 0, sizeof(uint64_t), 0, 0);
}

/* The processor ignores the top byte. */
static inline bool mw_is_wild_address_fault(const siginfo_t *signal)
{
    return (uint8_t)((uintptr_t)signal->si_addr >> MW_ADDRESS_BITS);
}

enum { MW_LOCALS_ARE_ABOVE = true, MW_USUAL_DESCRIPTOR_SIZE = 1856, MW_USUAL_TID_OFFSET = 208 };

/* `specific[0]`, which points to `specific_1stblock`. */
static const struct mw_self_pointer mw_self_pointers[] = {{784, 272}};

#define mw_call_ifunc(resolver) ((void *(*)(uint64_t))(resolver))(getauxval(AT_HWCAP))

/* The result's address goes in x8. C could put it there only by way of a copy, and an object such
 * as a string may point into itself. */
static inline void mw_call_for_struct(void *method, void *ret, const void *self)
{
    register const void *x0 __asm__("x0") = self;
    register void *x1 __asm__("x1") = method;
    register void *x8 __asm__("x8") = ret;
    __asm__ volatile("blr x1"
                     : "+r"(x0), "+r"(x1), "+r"(x8)
                     :
                     : "x2", "x3", "x4", "x5", "x6", "x7", "x9", "x10", "x11", "x12", "x13", "x14",
                       "x15", "x16", "x17", "x18", "x30", "v0", "v1", "v2", "v3", "v4", "v5", "v6",
                       "v7", "v8", "v9", "v10", "v11", "v12", "v13", "v14", "v15", "v16", "v17",
                       "v18", "v19", "v20", "v21", "v22", "v23", "v24", "v25", "v26", "v27", "v28",
                       "v29", "v30", "v31", "cc", "memory");
}

/* `yield` does nothing on most cores, but this holds the pipeline for a moment. */
MW_INLINE void mw_cpu_relax(void)
{
    __asm__ volatile("isb");
}

MW_INLINE unsigned mw_match_lanes(const void *lanes, uint16_t value)
{
    const uint16x8_t bits = {1, 2, 4, 8, 16, 32, 64, 128};
    return vaddvq_u16(vandq_u16(vceqq_u16(vld1q_u16(lanes), vdupq_n_u16(value)), bits));
}

/* The flag with which glibc before 2.32 starts each thread's descriptor. */
MW_INLINE bool mw_old_libc_has_threads(void)
{
    return *(const volatile int *)pthread_self();
}
