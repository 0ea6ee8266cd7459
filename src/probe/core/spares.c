#include "probe/core/spares.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "probe/core/desk.h"
#include "probe/core/launch.h"
#include "probe/core/sys.h"

enum { SPARE_COUNT = 128 };

/* A forked child inherits them. */
static struct {
    uint32_t is_prepared;
    uint32_t count;
    uint32_t *taken; /* shared by all who have these spares */
    struct {
        uint64_t id;
        char *page;
    } items[SPARE_COUNT];
} spares;

/* For a process that has lost the socket already, and is about to lose the folder. */
static int make_file(uint64_t id)
{
    static char path[sizeof mw_launch.variable + 32];
    mw_ledger_path(mw_launch.ledgers, id, MW_SPARE_SUFFIX, path);
    struct rlimit limit = {0};
    mw_syscall(prlimit64, 0, RLIMIT_FSIZE, 0, &limit);
    const int fd =
        limit.rlim_cur < mw_page_size() ? -1 : mw_sys_open(path, O_RDWR | O_CREAT | O_EXCL);
    if (mw_syscall(fallocate, fd, 0, 0, mw_page_size()) == 0)
        return fd;
    mw_syscall(close, fd);
    return -1;
}

static bool add_spare(uint64_t id)
{
    int fd = mw_desk_order_file(&(struct mw_file_order){.ledger = id, .is_spare = true});
    fd = fd < 0 ? make_file(id) : fd;
    const long page =
        fd < 0 ? fd
               : mw_syscall(mmap, 0, mw_page_size(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    mw_syscall(close, fd);
    if (page < 0)
        return false;
    spares.items[spares.count].id = id;
    spares.items[spares.count].page = (char *)page;
    /* Publishes the item to a child that another thread forks. */
    mw_publish(spares.count, spares.count + 1);
    return true;
}

void mw_spares_prepare(void)
{
    uint32_t is_prepared = false;
    if (!mw_desk_is_open() || !mw_compare_swap(spares.is_prepared, is_prepared, true))
        return;
    const long taken = mw_syscall(mmap, 0, mw_page_size(), PROT_READ | PROT_WRITE,
                                  MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    spares.taken = taken < 0 ? NULL : (uint32_t *)taken;
    const uint64_t seed = mw_now() + (uint64_t)mw_syscall(getpid) * MW_GOLDEN;
    while (spares.taken && spares.count < SPARE_COUNT &&
           add_spare(mw_mix(mw_mix(seed) + spares.count) | 1))
        ;
}

char *mw_spare_take(uint64_t *id_ret)
{
    const uint32_t at =
        spares.count ? __atomic_fetch_add(spares.taken, 1, __ATOMIC_RELAXED) : SPARE_COUNT;
    if (at >= spares.count)
        return NULL;
    *id_ret = spares.items[at].id;
    return spares.items[at].page;
}
