/* x86-64. arch.h includes this, and explains each name. */
#pragma once

#include <emmintrin.h>

enum { MW_MACHINE = EM_X86_64, MW_ADDRESS_BITS = 47, MW_LARGEST_PAGE = 4096 };
#define MW_AUDIT_ARCH AUDIT_ARCH_X86_64

/* The processor has no other. */
MW_INLINE size_t mw_page_size(void)
{
    return MW_LARGEST_PAGE;
}

enum { MW_FP = 6, MW_SP = 7, MW_PC = 16, MW_REGISTER_COUNT, MW_HAS_LINK_REGISTER = false };
enum { MW_LINK = MW_PC };
#define MW_CALLEE_SAVED (MW_BIT(3) | MW_BIT(MW_FP) | UINT64_C(0xf) << 12)

MW_INLINE uintptr_t mw_strip_signature(uintptr_t return_address)
{
    return return_address;
}

struct mw_origin {
    const struct mw_frame_record *record;
};

#define MW_ORIGIN ((struct mw_origin){__builtin_frame_address(0)})

MW_INLINE uintptr_t mw_origin_sp(struct mw_origin origin)
{
    return (uintptr_t)(origin.record + 1);
}

MW_INLINE void mw_capture_registers(uintptr_t ret[static MW_REGISTER_COUNT])
{
    __asm__ volatile("mov %%rbx, 3*8(%0)\n"
                     "mov %%rbp, 6*8(%0)\n"
                     "mov %%rsp, 7*8(%0)\n"
                     "mov %%r12, 12*8(%0)\n"
                     "mov %%r13, 13*8(%0)\n"
                     "mov %%r14, 14*8(%0)\n"
                     "mov %%r15, 15*8(%0)\n"
                     "lea 0(%%rip), %%rax\n"
                     "mov %%rax, 16*8(%0)\n"
                     :
                     : "D"(ret)
                     : "rax", "memory");
}

enum { MW_LONGEST_CALL = 7, MW_STUB_SIZE = 16, MW_SIGNAL_REGISTERS = 0 };

#define MW_OLD_SYSCALL(name, otherwise) SYS_##name

MW_INLINE long mw_raw_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    register long r10 __asm__("r10") = d;
    register long r8 __asm__("r8") = e;
    register long r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

MW_INLINE const void *mw_choose(uintptr_t condition, const void *a, const void *b)
{
    __asm__("test %1, %1\n"
            "cmovnz %2, %0"
            : "+r"(b)
            : "r"(condition), "r"(a)
            : "cc");
    return b;
}

#define MW_TRAMPOLINE(route)                                                                       \
    "endbr64\n"                                                                                    \
    "movq (%rsp), %rdx\n"                                                                          \
    "subq $24, %rsp\n"                                                                             \
    ".cfi_adjust_cfa_offset 24\n"                                                                  \
    "movq %rdi, (%rsp)\n"                                                                          \
    "movq %rsi, 8(%rsp)\n"                                                                         \
    "call " #route "\n"                                                                            \
    "movq (%rsp), %rdi\n"                                                                          \
    "movq 8(%rsp), %rsi\n"                                                                         \
    "addq $24, %rsp\n"                                                                             \
    ".cfi_adjust_cfa_offset -24\n"                                                                 \
    "jmp *%rax\n"

static inline bool mw_is_address_relocation(uint64_t type)
{
    return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || type == R_X86_64_64;
}

static inline struct mw_interruption mw_interruption_of(const ucontext_t *context)
{
    enum { RED_ZONE = 128, WRITE_FAULT = 2, INTERRUPTED = -4, SYSCALL_SIZE = 2 };
    const greg_t *registers = context->uc_mcontext.gregs;
    /* The instruction leaves its own end in RCX. A call that will be made again points at it. */
    const greg_t past_call = registers[REG_RCX] - registers[REG_RIP];
    const bool is_in_call = past_call == 0 || past_call == SYSCALL_SIZE;
    return (struct mw_interruption){(const uintptr_t *)registers, REG_RSP + 1,
                                    (uintptr_t)registers[REG_RSP] - (is_in_call ? 0 : RED_ZONE),
                                    registers[REG_ERR] & WRITE_FAULT,
                                    past_call == 0 && registers[REG_RAX] == INTERRUPTED};
}

/* For a handler that is installed without libc. */
__attribute__((naked, unused)) static void mw_return_from_signal(void)
{
    __asm__("mov $15, %eax\n"
            "syscall");
}

static inline void mw_set_raw_handler(int number, void (*handler)(int, siginfo_t *, void *))
{
    enum { HAS_RESTORER = 0x04000000 };
    const uintptr_t action[] = {(uintptr_t)handler,
                                SA_SIGINFO | SA_RESTART | SA_ONSTACK | HAS_RESTORER,
                                (uintptr_t)mw_return_from_signal, UINT64_MAX};
    mw_raw_syscall(SYS_rt_sigaction, number, (long)action, 0, sizeof(uint64_t), 0, 0);
}

static inline bool mw_is_wild_address_fault(const siginfo_t *signal)
{
    return signal->si_code == SI_KERNEL; /* a general protection fault */
}

enum { MW_LOCALS_ARE_ABOVE = false, MW_USUAL_DESCRIPTOR_SIZE = 2304, MW_USUAL_TID_OFFSET = 720 };

/* The header's `tcb` and `self`. */
static const struct mw_self_pointer mw_self_pointers[] = {{0, 0}, {16, 0}};

#define mw_call_ifunc(resolver) ((void *(*)(void))(resolver))()
#define mw_call_for_struct(method, ret, self) ((void (*)(void *, const void *))(method))(ret, self)

MW_INLINE void mw_cpu_relax(void)
{
    _mm_pause();
}

MW_INLINE unsigned mw_match_lanes(const void *lanes, uint16_t value)
{
    __m128i equal = _mm_cmpeq_epi16(_mm_load_si128(lanes), _mm_set1_epi16((short)value));
    return (unsigned)_mm_movemask_epi8(_mm_packs_epi16(equal, _mm_setzero_si128()));
}

/* The flag that glibc before 2.32 keeps in each thread's descriptor. */
MW_INLINE bool mw_old_libc_has_threads(void)
{
    int flag;
    __asm__ volatile("movl %%fs:0x18, %0" : "=r"(flag));
    return flag;
}
