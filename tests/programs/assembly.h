/* What the test programs must write anew for each processor.
 *
 * ON_NEW_STACK    the body of f(top, function), which calls the function on that stack
 * FILL_PREDICATE  uses a register that only a signal's record for SVE saves
 * OUTERMOST       unwind data for a frame without a caller
 * REALIGNED_CALL  the body of f(a, b, function), whose frame is found through an unusual register
 * WITH_FRAME, WITH_RUBBISH  the bytes of f(function, rubbish), which set the frame pointer or spoil
 * it
 */
#pragma once

#include <sys/auxv.h>

#ifdef __x86_64__

#define WITH_WIDE_VECTORS __attribute__((target("avx")))
#define FILL_PREDICATE() (void)0
#define HAS_KEPT_PREDICATE() 1
#define JUMP "jmp "
#define OUTERMOST ".cfi_undefined rip\n"
#define ON_NEW_STACK                                                                               \
    "push %rbx; mov %rsp, %rbx; mov %rdi, %rsp; call *%rsi; mov %rbx, %rsp; pop %rbx; ret\n"
#define FALSE_FRAME ".cfi_def_cfa_offset 4096\n"
#define REALIGNED_CALL                                                                             \
    "push %rbx; .cfi_def_cfa_offset 16; .cfi_offset rbx, -16\n"                                    \
    "mov %rsp, %rbx; .cfi_def_cfa_register rbx\n"                                                  \
    "and $-64, %rsp; call *%rdx; mov %rbx, %rsp; pop %rbx; .cfi_def_cfa rsp, 8; ret\n"

/* push rbp; mov rbp, rsp or rsi; call rdi; pop rbp; ret */
#define WITH_FRAME "\x55\x48\x89\xe5\xff\xd7\x5d\xc3"
#define WITH_RUBBISH "\x55\x48\x89\xf5\xff\xd7\x5d\xc3"

#define CLEAR_SCRATCH_REGISTERS()                                                                  \
    __asm__ volatile(                                                                              \
        "xor %%eax,%%eax; xor %%ecx,%%ecx; xor %%edx,%%edx; xor %%esi,%%esi; xor %%edi,%%edi;"     \
        "xor %%r8d,%%r8d; xor %%r9d,%%r9d; xor %%r10d,%%r10d; xor %%r11d,%%r11d" ::                \
            : "rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11")

#else

#define WITH_WIDE_VECTORS
#define HAS_SVE (getauxval(AT_HWCAP) & 1 << 22)
#define FILL_PREDICATE()                                                                           \
    ({                                                                                             \
        if (HAS_SVE)                                                                               \
            __asm__ volatile(".arch_extension sve; ptrue p7.b, vl5");                              \
    })
#define HAS_KEPT_PREDICATE()                                                                       \
    ({                                                                                             \
        long lanes = 5;                                                                            \
        if (HAS_SVE)                                                                               \
            __asm__ volatile("cntp %0, p7, p7.b" : "=r"(lanes));                                   \
        lanes == 5;                                                                                \
    })
#define JUMP "b "
#define OUTERMOST ".cfi_undefined x30\n"
#define ON_NEW_STACK                                                                               \
    "stp x19, x30, [sp, -16]!; mov x19, sp; mov sp, x0; blr x1\n"                                  \
    "mov sp, x19; ldp x19, x30, [sp], 16; ret\n"
#define FALSE_FRAME ".cfi_def_cfa_offset 4096; .cfi_offset x30, -8\n"
#define REALIGNED_CALL                                                                             \
    "stp x19, x30, [sp, -16]!; .cfi_def_cfa_offset 16; .cfi_offset x19, -16; .cfi_offset x30, "    \
    "-8\n"                                                                                         \
    "mov x19, sp; .cfi_def_cfa_register x19\n"                                                     \
    "and sp, x19, -64; blr x2; mov sp, x19; ldp x19, x30, [sp], 16; ret\n"

/* stp x29, x30, [sp, -48]!; mov x29, sp or x1; blr x0; ldp x29, x30, [sp], 48; ret */
#define WITH_FRAME                                                                                 \
    "\xfd\x7b\xbd\xa9\xfd\x03\x00\x91\x00\x00\x3f\xd6\xfd\x7b\xc3\xa8\xc0\x03\x5f\xd6"
#define WITH_RUBBISH                                                                               \
    "\xfd\x7b\xbd\xa9\xfd\x03\x01\xaa\x00\x00\x3f\xd6\xfd\x7b\xc3\xa8\xc0\x03\x5f\xd6"

#define CLEAR_SCRATCH_REGISTERS()                                                                  \
    __asm__ volatile(                                                                              \
        ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18; mov x\\n, 0; .endr" ::             \
            : "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12",     \
              "x13", "x14", "x15", "x16", "x17", "x18")

#endif
