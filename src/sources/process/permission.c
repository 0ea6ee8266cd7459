/* Explains why the kernel refused to let us read or stop a process, and what would help. */
#include <errno.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "sources/process/task.h"

static bool may_trace_anyone(void)
{
    mw_autobuffer status = mw_task_file((uint32_t)getpid(), "status");
    const char *line = strstr(mw_buffer_text(&status), "\nCapEff:");
    return line && strtoull(line + strlen("\nCapEff:"), NULL, 16) >> CAP_SYS_PTRACE & 1;
}

static int yama_scope(void)
{
    mw_autobuffer text = {0};
    return mw_file_read("/proc/sys/kernel/yama/ptrace_scope", 8, &text) || !text.size
               ? 0
               : *text.bytes - '0';
}

/* The /proc files of a process that is not dumpable belong to root. */
static bool is_undumpable(const struct mw_task *task)
{
    mw_autofree char *path = mw_format("/proc/%u/mem", task->tid);
    struct stat status;
    return stat(path, &status) == 0 && status.st_uid != task->user;
}

char *mw_explain_refusal(const struct mw_task *task, int error, const char *alternative)
{
    enum { YAMA_CHILDREN = 1, YAMA_NOBODY = 3 };
    const int scope = yama_scope();
    if (error == EPERM && task->tracer_pid)
        return mw_format("process %u is tracing it already", task->tracer_pid);
    if (error != EPERM && error != EACCES)
        return mw_format("%s", strerror(error));
    if (scope >= YAMA_NOBODY)
        return mw_format(
            "Yama forbids all tracing until the next boot (kernel.yama.ptrace_scope is 3)");
    /* EPERM comes from ptrace, which is tried only after reading was allowed. */
    if (error == EPERM || may_trace_anyone())
        return mw_format(
            "a seccomp filter or a security module, as in some containers, forbids it");
    if (geteuid() == 0)
        return mw_format(
            "root lacks CAP_SYS_PTRACE here; start the container with --cap-add=SYS_PTRACE%s%s",
            alternative ? ", or " : "", alternative ?: "");
    if (task->user != geteuid())
        return mw_format("it belongs to another user (uid %u); run memwhy as that user or as root",
                         task->user);
    if (is_undumpable(task))
        return mw_format("it is not dumpable, as a setuid program is not; run memwhy as root");
    if (scope)
        return mw_format(
            "Yama does not allow it (kernel.yama.ptrace_scope is %d); run memwhy as root, have "
            "root run `sysctl kernel.yama.ptrace_scope=0`%s%s",
            scope, scope == YAMA_CHILDREN && alternative ? ", or " : "",
            scope == YAMA_CHILDREN && alternative ? alternative : "");
    return mw_format("it has another group or more capabilities, or a security module forbids it; "
                     "run memwhy as root");
}
