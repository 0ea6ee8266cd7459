/* One thread at one moment, on its way from registers and memory to evidence. */
#pragma once

#include "sources/process/python.h"
#include "sources/process/unwind.h"

struct mw_capture {
    uint32_t own_tid; /* as its process knows it, which differs in a container */
    struct mw_registers registers;
    struct mw_syscall syscall;
    struct mw_buffer memory; /* from the stack pointer up */
    mw_python_frames python;
    struct mw_native_stack native;
};

void mw_capture_deinit(struct mw_capture *capture);

/* Takes all that changes when the thread goes on. It is quick, and opens no file. */
void mw_capture_copy(struct mw_capture *capture, const struct mw_python *python);

void mw_capture_unwind(struct mw_capture *capture, struct mw_target *target);

/* The mixed stack. Unless asked for, the interpreter's own frames are kept only where it waits. */
mw_stack mw_capture_resolve(const struct mw_capture *capture, const struct mw_python *python,
                            bool with_interpreter);
