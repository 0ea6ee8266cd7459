#include "probe/core/proc.h"

#include <fcntl.h>

#include "probe/core/lock.h"
#include "probe/core/store.h"
#include "probe/core/sys.h"

/* The part of the ledger into which memwhy copies. */
static MW_PER_IMAGE struct {
    uint32_t lock;
    char *start;
    size_t size;
} tray;

/* Returns the size of the text, which is then in the tray, or 0. */
static size_t fetch(enum mw_proc_file file)
{
    for (long size = 2 * MW_SMALLEST_PAGE; size > 0;) {
        if ((size_t)size > tray.size) {
            tray.start = mw_store_section(MW_SECTION_PADDING, 2 * (size_t)size);
            tray.size = tray.start ? 2 * (size_t)size : 0;
        }
        size = tray.start ? mw_store_fetch(file, tray.start, tray.size) : 0;
        if (size >= 0 && (size_t)size <= tray.size)
            return (size_t)size;
    }
    return 0;
}

static bool search_through_memwhy(enum mw_proc_file file,
                                  bool (*visit)(const char *, size_t, void *), void *context)
{
    if (!mw_acquire(mw_gate.image) || !mw_lock(&tray.lock, MW_LOCK_PROC))
        return false;
    const size_t size = fetch(file);
    const bool is_found = size && visit(tray.start, size, context);
    mw_unlock(&tray.lock);
    return is_found;
}

static MW_NOINLINE bool search_file(int fd, bool (*visit)(const char *, size_t, void *),
                                    void *context)
{
    char piece[256];
    bool is_found = false;
    for (long size; !is_found && (size = mw_syscall(read, fd, piece, sizeof piece)) > 0;)
        is_found = visit(piece, (size_t)size, context);
    mw_syscall(close, fd);
    return is_found;
}

bool mw_proc_search(enum mw_proc_file file, bool (*visit)(const char *, size_t, void *),
                    void *context)
{
    const int fd = file == MW_PROC_THREADS ? -1 : mw_sys_open(mw_proc_file_path(file), O_RDONLY);
    return fd < 0 ? search_through_memwhy(file, visit, context) : search_file(fd, visit, context);
}

struct copy {
    char *start;
    size_t size;
};

static bool copy_start(const char *text, size_t size, void *context)
{
    const struct copy *copy = context;
    *(char *)mempcpy(copy->start, text, mw_min(size, copy->size - 1)) = '\0';
    return true;
}

void mw_proc_read(enum mw_proc_file file, char *ret, size_t size)
{
    mw_sys_read_text(mw_proc_file_path(file), ret, size);
    if (!*ret)
        search_through_memwhy(file, copy_start, &(struct copy){ret, size});
}
