/* The processor. All that depends on it is in this folder, behind five headers: this one, decode.h,
 * detour.h, tracee.h and remote_call.h. A port is a subfolder with a source file for each of the
 * other four, and a processor.h that defines:
 *
 * Identity MW_MACHINE, MW_AUDIT_ARCH: how an ELF file and a seccomp filter name the processor
 * Memory   mw_page_size, MW_LARGEST_PAGE; MW_ADDRESS_BITS, the width of nearly all user addresses
 * Frames   MW_FP, MW_SP, MW_PC, MW_REGISTER_COUNT: DWARF's numbers; MW_CALLEE_SAVED, a mask of them
 *          MW_HAS_LINK_REGISTER: a call leaves its return address in MW_LINK, and the function
 *          saves it where it likes. Otherwise it is the highest word of the frame
 *          mw_strip_signature: a return address of this process, as the address that it is
 *          struct mw_origin, MW_ORIGIN: a hook's frame, where a stack walk starts
 *          mw_origin_sp: the stack pointer of the hook's caller
 *          mw_capture_registers: stores the callee-saved registers, SP and PC
 * Code     MW_LONGEST_CALL, MW_STUB_SIZE, MW_SIGNAL_REGISTERS: see decode.h
 *          mw_is_address_relocation: whether the loader writes a symbol's address as a whole word
 * Calls    mw_raw_syscall: returns minus the error number on failure
 *          MW_OLD_SYSCALL: the number of a call that newer processors lack, or else `otherwise`
 *          mw_call_ifunc; mw_call_for_struct, for a C++ method that returns a large object
 *          MW_TRAMPOLINE: the body of a function of two arguments, which passes them and its return
 *          address to `route`, and then jumps to the function that `route` returns
 * Signals  mw_interruption_of: the state of an interrupted thread
 *          mw_set_raw_handler: installs a handler without libc, with all signals blocked
 *          mw_is_wild_address_fault: the address was outside the range of any process
 * Threads  MW_LOCALS_ARE_ABOVE: static thread-locals lie above the thread pointer, and glibc's
 *          descriptor, which a pthread_t points to, just below it. Otherwise it is the reverse
 *          MW_USUAL_DESCRIPTOR_SIZE, MW_USUAL_TID_OFFSET: for a glibc that does not say
 *          mw_self_pointers: the words by which a descriptor is recognised
 *          mw_old_libc_has_threads: whether a second thread was ever started, before glibc 2.32
 * Speed    mw_cpu_relax; mw_choose, which is `condition ? a : b` without a branch
 *          mw_match_lanes: a bit for each of eight aligned 16-bit lanes that equals a value */
#pragma once

#include <elf.h>
#include <linux/audit.h>
#include <signal.h>
#include <sys/syscall.h>

#include "base/compiler.h"

/* An aligned piece of this size lies in one page, whatever the size of a page. */
enum { MW_SMALLEST_PAGE = 4096 };

/* What a frame pointer points to. */
struct mw_frame_record {
    uintptr_t caller_fp;
    uintptr_t return_address;
};

/* Where a thread's own code stands. */
struct mw_interruption {
    const uintptr_t *registers;
    size_t register_count;
    uintptr_t stack_bottom; /* nothing below is in use */
    bool was_writing;       /* if it is at a fault */
    bool has_failed_call;   /* the signal has ended a system call with EINTR */
};

/* The word at offset `at` of a structure points to its offset `to`. */
struct mw_self_pointer {
    uint16_t at;
    uint16_t to;
};

#if defined(__x86_64__)
#include "arch/x86_64/processor.h"
#elif defined(__aarch64__) && !defined(__AARCH64EB__)
#include "arch/aarch64/processor.h"
#else
#error "memwhy runs on x86-64 and little-endian AArch64"
#endif

struct mw_registers {
    uint64_t values[MW_REGISTER_COUNT];
    uint64_t known; /* bit n is set if values[n] is valid */
};

static inline bool mw_register_is_known(const struct mw_registers *registers, uint64_t number)
{
    return number < MW_REGISTER_COUNT && registers->known & MW_BIT(number);
}

static inline void mw_register_set(struct mw_registers *registers, unsigned number, uint64_t value)
{
    registers->values[number] = value;
    registers->known |= MW_BIT(number);
}

static inline uintptr_t mw_page_start(uintptr_t address)
{
    return address & -mw_page_size();
}

/* Where the hook returns to. */
MW_INLINE uintptr_t mw_origin_pc(struct mw_origin origin)
{
    return mw_strip_signature(origin.record->return_address);
}
