/* A copy of one thread's registers and stack, and the frames unwound from it. */
#pragma once

#include "sources/process/python.h"
#include "sources/process/syscalls.h"
#include "sources/process/unwind.h"

struct mw_capture {
    uint32_t own_tid; /* in its own pid namespace */
    struct mw_registers registers;
    struct mw_syscall syscall;
    struct mw_buffer memory; /* from the stack pointer up */
    mw_python_frames python;
    struct mw_native_stack native;
};

void mw_capture_deinit(struct mw_capture *capture);

/* Copies what will change once the thread resumes. It is quick, and opens no file. */
void mw_capture_copy(struct mw_capture *capture, const struct mw_python *python);

void mw_capture_unwind(struct mw_capture *capture, struct mw_target *target);

/* Whether there are more calls of the evaluator than Python's chain of frames has. For a few
 * instructions of each call and return that is so, and the chain may then end early. */
bool mw_capture_lacks_python_frames(const struct mw_capture *capture,
                                    const struct mw_python *python);

/* Interleaves native and Python frames. Without `with_interpreter`, the interpreter's native frames
 * are kept only inside the innermost Python frame, where they show what it waits for. */
mw_stack mw_capture_resolve(const struct mw_capture *capture, const struct mw_python *python,
                            bool with_interpreter);
