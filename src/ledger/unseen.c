#include "ledger/unseen.h"

#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <unistd.h>

#include "ledger/layout.h"

bool mw_unseen_add(const char *ledgers, enum mw_program_kind kind, const char *path)
{
    struct rlimit limit; /* writing past it would raise SIGXFSZ */
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY)
        return false;
    char list[strlen(ledgers) + sizeof "/" MW_UNSEEN_FILE];
    stpcpy(stpcpy(list, ledgers), "/" MW_UNSEEN_FILE);
    int fd = open(list, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (fd < 0)
        return false;
    char digit = (char)('0' + kind);
    const struct iovec entry[] = {{&digit, 1}, {(char *)path, strlen(path) + 1}};
    const bool is_added = writev(fd, entry, mw_countof(entry)) > 0;
    close(fd);
    return is_added;
}
