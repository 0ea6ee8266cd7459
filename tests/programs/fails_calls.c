/* Makes one system call of memwhy's fail, or all from that one on, and leaves their count in the
 * file "calls". It traces, since the probe makes its calls without libc.
 * Usage: fails_calls probe|command FIRST LAST COMMAND... */
#include "common.h"

#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>

static int in_probe(pid_t pid, unsigned long address)
{
    char line[4200];
    sprintf(line, "/proc/%d/maps", pid);
    FILE *maps = fopen(line, "r");
    int found = 0;
    for (unsigned long low, high; maps && fgets(line, sizeof line, maps);)
        found |= sscanf(line, "%lx-%lx", &low, &high) == 2 && low <= address && address < high &&
                 strstr(line, "libmemwhy-probe");
    if (maps)
        fclose(maps);
    return found;
}

static int in_command(pid_t pid)
{
    char link[64], path[4096] = "";
    sprintf(link, "/proc/%d/exe", pid);
    return readlink(link, path, sizeof path - 1) > 0 && !strcmp(basename(path), "memwhy");
}

/* The error that this call can fail with, or 0 if it is not one of those to fail. */
static int error_for(int is_probe, pid_t pid, const struct user_regs_struct *call)
{
    switch (call->orig_rax) {
    case SYS_mmap:
        return is_probe && in_probe(pid, call->rip) ? ENOMEM : 0;
    case SYS_openat:
        if (is_probe)
            return in_probe(pid, call->rip) ? EMFILE : 0;
        return call->rdx & O_CREAT && in_command(pid) ? ENOSPC : 0;
    case SYS_write:
        return !is_probe && call->rdi != STDERR_FILENO && in_command(pid) ? ENOSPC : 0;
    case SYS_fallocate:
    case SYS_pwrite64:
    case SYS_fdatasync:
    case SYS_mkdir:
    case SYS_link:
    case SYS_rename:
        return (is_probe ? in_probe(pid, call->rip) : in_command(pid)) ? ENOSPC : 0;
    }
    return 0;
}

int main(int argc, char **argv)
{
    CHECK(argc > 4);
    const long first = atol(argv[2]), last = atol(argv[3]);
    const pid_t root = fork();
    if (root == 0) {
        CHECK(ptrace(PTRACE_TRACEME, 0, 0, 0) == 0);
        execvp(argv[4], argv + 4);
        _exit(99);
    }
    int status, result = 99;
    long count = 0;
    waitpid(root, &status, 0);
    ptrace(PTRACE_SETOPTIONS, root, 0,
           PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE |
               PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL);
    ptrace(PTRACE_SYSCALL, root, 0, 0);
    for (pid_t pid; (pid = waitpid(-1, &status, __WALL)) > 0;) {
        if (!WIFSTOPPED(status)) {
            if (pid == root)
                result = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
            continue;
        }
        const int signal = WSTOPSIG(status);
        struct user_regs_struct call;
        int error;
        if (signal == (SIGTRAP | 0x80) && ptrace(PTRACE_GETREGS, pid, 0, &call) == 0 &&
            call.rax == -ENOSYS && (error = error_for(*argv[1] == 'p', pid, &call)) &&
            ++count >= first && count <= last) {
            call.orig_rax = -1; /* the kernel skips it, and keeps the result that we set */
            call.rax = -error;
            ptrace(PTRACE_SETREGS, pid, 0, &call);
        }
        ptrace(PTRACE_SYSCALL, pid, 0,
               (signal & 0x7f) == SIGTRAP || signal == SIGSTOP ? 0 : signal);
    }
    fprintf(fopen("calls", "w"), "%ld\n", count);
    return result;
}
