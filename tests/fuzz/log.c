#include <sys/mman.h>

#include "base/file.h"
#include "fuzz.h"
#include "sources/logs/logs.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    mw_autoclose int fd = memfd_create("log", 0);
    if (mw_fd_write(fd, bytes, size) || lseek(fd, 0, SEEK_SET))
        abort();
    struct mw_evidence evidence;
    mw_evidence_init(&evidence);
    struct mw_error *error = mw_log_read("log", fd, &evidence);
    if (!error)
        answer_from(&evidence);
    mw_error_destroy(error);
    mw_evidence_deinit(&evidence);
    return 0;
}
