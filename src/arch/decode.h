/* Recognises a few instructions. `code` is a copy of bytes at `start`, or that end at `end`. */
#pragma once

#include "arch/arch.h"

/* A call or jump target: `address` (MW_DIRECT), the pointer there (MW_STORED), or unknown. */
struct mw_destination {
    enum { MW_NOWHERE, MW_COMPUTED, MW_DIRECT, MW_STORED } form;
    uint64_t address;
};

/* Decodes the call instruction at the end of `code`. `end` is its return address. */
struct mw_destination mw_call_before(const uint8_t code[static MW_LONGEST_CALL], uint64_t end);

/* Decodes the jump in a PLT stub. */
struct mw_destination mw_stub_at(const uint8_t code[static MW_STUB_SIZE], uint64_t start);

/* The target of a branch of the kind that leads to a function's cold part, or 0. */
uint64_t mw_branch_at(const uint8_t code[static MW_LONGEST_CALL], uint64_t start);

/* What may be the first argument of the next call. Each is 0 if there is none. */
struct mw_argument {
    uint64_t address; /* a constant */
    uint64_t offset;  /* added to a pointer that is not known */
};

/* What earlier instructions have left in each register. Zeroed, it is ready. */
struct mw_register_guesses {
    struct mw_argument registers[MW_REGISTER_COUNT];
};

/* Call it for each byte of a function in turn. */
struct mw_argument mw_argument_before(struct mw_register_guesses *guesses,
                                      const uint8_t code[static MW_LONGEST_CALL], uint64_t end);

/* Decodes __errno_location. Returns the address of the word with errno's offset from the thread
 * pointer, or 0. */
uint64_t mw_errno_offset_at(const uint8_t code[static MW_STUB_SIZE], uint64_t start);

/* Finds the instructions that return from a signal handler, or gives NULL. */
const uint8_t *mw_find_signal_return(const uint8_t *code, size_t size);

enum { MW_SIGNAL_RETURN_SIZE = 8 };

/* Whether these are such instructions, of a kind that has no unwind data. If so, the interrupted
 * registers lie in DWARF's order, MW_SIGNAL_REGISTERS bytes above the stack pointer. */
bool mw_is_bare_signal_return(const uint8_t code[static MW_SIGNAL_RETURN_SIZE]);
