/* What depends on the processor: registers, instructions and the numbers of system calls. */
#pragma once

#include <assert.h>
#include <elf.h>
#include <sys/user.h>

#include "model/threads.h"

#ifndef __x86_64__
#error "src/sources/process has no file for this processor"
#endif

/* DWARF's numbers. */
enum { MW_FP = 6, MW_SP = 7, MW_PC = 16, MW_REGISTER_COUNT };

enum { MW_MACHINE = EM_X86_64, MW_PAGE_SIZE = 4096, MW_LONGEST_CALL = 7, MW_STUB_SIZE = 16 };

/* Where glibc has long kept a thread's id, from its pthread_t. */
enum { MW_USUAL_TID_OFFSET = 720 };

struct mw_registers {
    uint64_t values[MW_REGISTER_COUNT];
    uint32_t known; /* a bit for each */
};

static inline bool mw_register_is_known(const struct mw_registers *registers, uint64_t number)
{
    return number < MW_REGISTER_COUNT && registers->known >> number & 1;
}

static inline void mw_register_set(struct mw_registers *registers, unsigned number, uint64_t value)
{
    assert(number < MW_REGISTER_COUNT);
    registers->values[number] = value;
    registers->known |= 1U << number;
}

bool mw_register_survives_calls(unsigned number);

enum { MW_NO_SYSCALL = -1 };

/* The system call in which a thread is blocked. */
struct mw_syscall {
    long number;
    uint64_t arguments[6];
};

struct mw_syscall_kind {
    enum mw_wait wait;
    bool takes_descriptor;
    enum {
        MW_STOP_VISIBLE, /* a stop may show, as a short write does */
        MW_STOP_HIDDEN,  /* the kernel hides a stop */
        MW_STOP_EINTR,   /* a stop gives EINTR, and the call may be made again */
    } if_stopped;
};

struct mw_syscall_kind mw_syscall_kind(long number);

/* Of a thread that is stopped or dumped. */
struct mw_registers mw_registers_of(const struct user_regs_struct *raw);
struct mw_syscall mw_syscall_of(const struct user_regs_struct *raw);
uint64_t mw_handle_of(const struct user_regs_struct *raw); /* its pthread_t */

/* If a call has failed only because the thread was stopped, has the kernel make it again. Returns
 * whether `raw` has changed. */
bool mw_undo_interruption(struct user_regs_struct *raw);

/* Where an instruction leads: to `address`, or to what is stored there. */
struct mw_destination {
    enum { MW_NOWHERE, MW_COMPUTED, MW_DIRECT, MW_STORED } form;
    uint64_t address;
};

/* The call that `code` ends with; `end` is the address after it. */
struct mw_destination mw_call_before(const uint8_t code[static MW_LONGEST_CALL], uint64_t end);

/* The jump of a stub in the procedure linkage table. */
struct mw_destination mw_stub_at(const uint8_t code[static MW_STUB_SIZE], uint64_t start);

/* A far conditional branch, or 0. It reads less than MW_LONGEST_CALL bytes. */
uint64_t mw_branch_at(const uint8_t *code, uint64_t start);
