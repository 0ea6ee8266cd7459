#include "probe/core/assert.h"

#include <signal.h>
#include <unistd.h>

#include "base/text.h"
#include "probe/core/sys.h"

void mw_assert_fail(const char *file, unsigned line, const char *what)
{
    char number[16];
    *mw_append_decimal(number, line) = '\0';
    const char *const parts[] = {"memwhy: ", file, ":", number, ": assertion failed: ", what, "\n"};
    for (size_t i = 0; i < mw_countof(parts); i++)
        mw_syscall(write, STDERR_FILENO, parts[i], strlen(parts[i]));
    mw_syscall(tgkill, mw_syscall(getpid), mw_syscall(gettid), SIGABRT);
    __builtin_trap();
}
