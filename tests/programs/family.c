/* Starts a copy of itself in the way that argv[1] names. The copy holds 3,000,000 bytes. */
#include "common.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/syscall.h>

HOLDER(in_parent, 1000000)
HOLDER(in_child, 3000000)

#define IS(name) (strcmp(argv[1], name) == 0)

int main(int argc, char **argv)
{
    if (IS("child"))
        return !in_child();
    void *inherited = in_parent();
    char *child[] = {argv[0], "child", NULL};
    char *empty[] = {NULL};
    char command[4200];
    snprintf(command, sizeof command, "'%s' 'child'; exit $?", argv[0]);
    clearenv();

    pid_t pid = -1;
    if (IS("system"))
        return system(command) != 0;
    if (IS("popen"))
        return pclose(popen(command, "r")) != 0;
    if (IS("posix_spawn"))
        CHECK(posix_spawn(&pid, argv[0], NULL, NULL, child, empty) == 0);
    else if (IS("posix_spawnp"))
        CHECK(posix_spawnp(&pid, argv[0], NULL, NULL, child, NULL) == 0);
    else if (IS("vfork") && (pid = vfork()) == 0)
        _exit(execve(argv[0], child, empty));
    else if (!IS("vfork") &&
             (pid = IS("raw_fork") ? syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) : fork()) == 0) {
        free(inherited);
        if (IS("execv"))
            execv(argv[0], child);
        if (IS("execvp"))
            execvp(argv[0], child);
        if (IS("execle"))
            execle(argv[0], argv[0], "child", NULL, empty);
        if (IS("execlp"))
            execlp(argv[0], argv[0], "child", NULL);
        if (IS("fexecve"))
            fexecve(open(argv[0], O_RDONLY), child, empty);
        _exit(!in_child());
    }
    return exit_status_of(pid);
}
