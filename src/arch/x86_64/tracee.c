#include "arch/tracee.h"

struct mw_registers mw_registers_of(const struct user_regs_struct *raw)
{
    return (struct mw_registers){{raw->rax, raw->rdx, raw->rcx, raw->rbx, raw->rsi, raw->rdi,
                                  raw->rbp, raw->rsp, raw->r8, raw->r9, raw->r10, raw->r11,
                                  raw->r12, raw->r13, raw->r14, raw->r15, raw->rip},
                                 MW_BIT(MW_REGISTER_COUNT) - 1};
}

struct mw_stop mw_stop_in_core(const struct user_regs_struct *raw, uint64_t code MW_UNUSED,
                               uint64_t tls MW_UNUSED)
{
    return (struct mw_stop){*raw,
                            raw->fs_base,
                            {mw_max((long)raw->orig_rax, MW_NO_SYSCALL),
                             {raw->rdi, raw->rsi, raw->rdx, raw->r10, raw->r8, raw->r9}},
                            (long)raw->rax};
}

bool mw_stop_read(uint32_t tid, struct mw_stop *ret)
{
    struct user_regs_struct raw;
    if (ptrace(PTRACE_GETREGS, tid, NULL, &raw) != 0)
        return false;
    *ret = mw_stop_in_core(&raw, 0, 0);
    return true;
}

bool mw_write_registers(uint32_t tid, const struct user_regs_struct *raw)
{
    return ptrace(PTRACE_SETREGS, tid, NULL, raw) == 0;
}

void mw_repeat_call(uint32_t tid, struct mw_stop *stop)
{
    stop->result = -ERESTARTNOHAND;
    stop->raw.rax = (uint64_t)stop->result;
    mw_write_registers(tid, &stop->raw);
}
