/* Moves and writes machine code, for probe/libraries/detours.h. The sizes suit every processor. */
#pragma once

#include "base/compiler.h"

enum { MW_ENTRY_SIZE = 32, MW_MOVED_SIZE = 64 };
#define MW_JUMP_REACH (2 * MW_GIB)

/* A function, whose first `jump_size` bytes a jump is to overwrite. */
struct mw_patch {
    uint8_t *code;
    size_t size;
    size_t jump_size;
};

/* For a jump to `target`. It leaves out an instruction that must stay first for indirect calls. */
struct mw_patch mw_plan_patch(uint8_t *code, size_t size, const void *target);

/* Whether the function makes a call in the instructions that the jump would overwrite. */
bool mw_calls_at_once(struct mw_patch patch);

/* Copies those instructions, so that they work at `ret` and lead back to the rest. Fails if that
 * cannot be done, or if a branch leads in among them. */
MW_MUST_CHECK bool mw_move_start(struct mw_patch patch, uint8_t ret[static MW_MOVED_SIZE]);

/* Writes code that goes on to `hook`, with `context` as the sixth argument. */
void mw_write_entry(uint8_t ret[static MW_ENTRY_SIZE], const void *hook, const void *context);

void mw_write_jump(struct mw_patch patch, const void *target);
