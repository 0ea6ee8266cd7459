/* Makes one system call of memwhy's fail, or all from that one on, and leaves their count in the
 * file "calls". It traces, since the probe makes its calls without libc.
 * Usage: fails_calls probe|command FIRST LAST COMMAND... */
#include "common.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>

/* The kernel skips a call whose number is -1, and keeps the result that we set. */
#ifdef __x86_64__
static void fail_call(pid_t pid, int error)
{
    struct user_regs_struct raw;
    ptrace(PTRACE_GETREGS, pid, 0, &raw);
    raw.orig_rax = -1;
    raw.rax = -error;
    ptrace(PTRACE_SETREGS, pid, 0, &raw);
}
#else
enum { SYS_mkdir = SYS_mkdirat, SYS_link = SYS_linkat, SYS_rename = SYS_renameat };

static void fail_call(pid_t pid, int error)
{
    ptrace(PTRACE_SETREGSET, pid, NT_ARM_SYSTEM_CALL, &(struct iovec){&(int){-1}, sizeof(int)});
    ptrace(PTRACE_SETREGSET, pid, NT_PRSTATUS, &(struct iovec){&(long){-error}, sizeof(long)});
}
#endif

/* What PTRACE_GET_SYSCALL_INFO gives, which older headers lack. */
enum { GET_CALL = 0x420e, ENTERING = 1 };
struct call {
    uint8_t step;
    uint32_t processor;
    uint64_t pc, sp, number, arguments[6];
};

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
static int error_for(int is_probe, pid_t pid, const struct call *call)
{
    switch (call->number) {
    case SYS_mmap:
        return is_probe && in_probe(pid, call->pc) ? ENOMEM : 0;
    case SYS_openat:
        if (is_probe)
            return in_probe(pid, call->pc) ? EMFILE : 0;
        return call->arguments[2] & O_CREAT && in_command(pid) ? ENOSPC : 0;
    case SYS_write:
        return !is_probe && call->arguments[0] != STDERR_FILENO && in_command(pid) ? ENOSPC : 0;
    case SYS_fallocate:
    case SYS_pwrite64:
    case SYS_fdatasync:
    case SYS_mkdir:
    case SYS_link:
    case SYS_rename:
        return (is_probe ? in_probe(pid, call->pc) : in_command(pid)) ? ENOSPC : 0;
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
        struct call call;
        int error;
        if (signal == (SIGTRAP | 0x80) && ptrace(GET_CALL, pid, sizeof call, &call) > 0 &&
            call.step == ENTERING && (error = error_for(*argv[1] == 'p', pid, &call)) &&
            ++count >= first && count <= last)
            fail_call(pid, error);
        ptrace(PTRACE_SYSCALL, pid, 0,
               (signal & 0x7f) == SIGTRAP || signal == SIGSTOP ? 0 : signal);
    }
    fprintf(fopen("calls", "w"), "%ld\n", count);
    return result;
}
