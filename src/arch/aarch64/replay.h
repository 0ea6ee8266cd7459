/* Before an AArch64 kernel stops a thread, it decides how the thread's system call will go on, and
 * then forgets the call. A tracer can neither see that decision nor change it. But it can have the
 * thread make the call again with a stop pending, and look at the result on its way out. */
#pragma once

#include "arch/tracee.h"

enum { MW_SYSCALL_REGISTER = 8 };

/* For a thread whose PC is at the instruction of `stop->call`. It ends in a stop of the usual kind,
 * and `stop` then has the true result. EINTR is taken to come from that stop, and undone. With
 * `is_anew`, the call does not go on through restart_syscall either. */
MW_MUST_CHECK bool mw_replay(uint32_t tid, bool is_anew, struct mw_stop *stop);

/* For a thread that is entering a system call: it makes this one instead, and then stops. */
MW_MUST_CHECK bool mw_replace_call(uint32_t tid, long number);

bool mw_read_note(uint32_t tid, unsigned note, void *ret, size_t size);
bool mw_write_note(uint32_t tid, unsigned note, const void *bytes, size_t size);
