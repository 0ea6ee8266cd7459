#include "probe/core/desk.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <sys/mman.h>

#include "ledger/calls.h"
#include "probe/core/filter.h"
#include "probe/core/launch.h"
#include "probe/core/lock.h"
#include "probe/core/sys.h"

/* Counted in waits, not by the clock, so that time spent under SIGSTOP does not count. Together
 * they are shorter than a lock's timeout, since the caller holds locks. */
enum { WAIT_NANOSECONDS = 20000000, MOST_WAITS = 100 };

static struct mw_desk *desk;
static MW_PER_IMAGE uint32_t lock;

static int connect_to_desk(void)
{
    if (!*mw_launch.key || !mw_may_call(MW_SOCKET_CALLS) || mw_has_unseen_filter())
        return -EPERM;
    struct sockaddr_un address = {AF_UNIX};
    const int fd = mw_sys_keep_apart(mw_syscall(socket, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    /* The kernel then chooses an address, to which the answer can go. */
    long result = fd < 0 ? fd : mw_syscall(bind, fd, &address, sizeof address.sun_family);
    result =
        result ?: mw_syscall(connect, fd, &address, mw_desk_address(mw_launch.ledgers, &address));
    if (result)
        mw_syscall(close, fd);
    return result ? (int)result : fd;
}

bool mw_desk_is_within_reach(void)
{
    const int fd = connect_to_desk();
    mw_syscall(close, fd);
    return fd >= 0;
}

static bool waits_for(int fd, short event)
{
    long result = 0;
    for (int wait = 0; (!result || result == -EINTR) && wait < MOST_WAITS; wait++)
        result = mw_syscall(ppoll, (&(struct pollfd){fd, event}), 1,
                            &(struct timespec){.tv_nsec = WAIT_NANOSECONDS});
    return result > 0;
}

static int receive_file(int socket, struct mw_file_order *ret)
{
    union {
        struct cmsghdr head;
        char room[CMSG_SPACE(sizeof(int))];
    } control = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){ret, sizeof *ret},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    int fd = -EPERM;
    if (mw_syscall(recvmsg, socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) > 0 &&
        control.head.cmsg_type == SCM_RIGHTS && control.head.cmsg_len == CMSG_LEN(sizeof fd))
        memcpy(&fd, CMSG_DATA(&control.head), sizeof fd);
    if (memcmp(ret->half_key, mw_launch.key + MW_HALF_KEY_SIZE, MW_HALF_KEY_SIZE) == 0)
        return mw_sys_keep_apart(fd);
    mw_syscall(close, fd);
    return -EPERM;
}

int mw_desk_order_file(struct mw_file_order *order)
{
    const int socket = connect_to_desk();
    if (socket < 0)
        return socket;
    memcpy(order->half_key, mw_launch.key, MW_HALF_KEY_SIZE);
    long sent = -EAGAIN;
    for (int wait = 0; sent == -EAGAIN && wait < MOST_WAITS && waits_for(socket, POLLOUT); wait++)
        sent = mw_syscall(sendto, socket, order, sizeof *order, MSG_DONTWAIT | MSG_NOSIGNAL);
    const int fd = sent > 0 && waits_for(socket, POLLIN) ? receive_file(socket, order) : -ETIMEDOUT;
    mw_syscall(close, socket);
    return fd;
}

void mw_desk_open(void)
{
    if (!mw_launch.ledgers)
        return;
    int fd = mw_sys_open(mw_launch.desk, O_RDWR | O_NOFOLLOW);
    fd = fd < 0 ? mw_desk_order_file(&(struct mw_file_order){0}) : fd;
    mw_launch.options = (struct mw_probe_options){0};
    if (fd < 0)
        return;
    mw_syscall(pread64, fd, &mw_launch.options, sizeof mw_launch.options, 0);
    const long start = mw_syscall(mmap, 0, sizeof *desk, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    desk = start < 0 ? NULL : (struct mw_desk *)start;
    mw_syscall(close, fd);
}

void mw_desk_close(void)
{
    if (desk)
        mw_syscall(munmap, desk, sizeof *desk);
    desk = NULL;
}

/* Another process may have cut the file short, and then a plain read would be fatal. */
bool mw_desk_is_open(void)
{
    return desk && mw_sys_readable((uintptr_t)desk) && mw_peek(desk->is_open);
}

static long wait_for_answer(uint64_t ledger, const struct mw_desk_request *request)
{
    for (int waits = 0; waits < MOST_WAITS && mw_desk_is_open();) {
        const uint32_t answers = mw_acquire(desk->answers);
        if (mw_acquire(request->answered) == request->asked)
            return request->result;
        /* Each write publishes the one before. If memwhy misses one, the next turn repeats it. */
        mw_publish(desk->ledgers[ledger % MW_DESK_PLACES], ledger);
        __atomic_fetch_add(&desk->rings, 1, __ATOMIC_RELEASE);
        mw_syscall(futex, &desk->rings, FUTEX_WAKE, 1);
        const long result = mw_syscall(futex, &desk->answers, FUTEX_WAIT, answers,
                                       &(struct timespec){.tv_nsec = WAIT_NANOSECONDS});
        waits += result != 0 && result != -EAGAIN;
        if (result == -EPERM) /* memwhy also looks at the desk by itself */
            mw_sys_sleep(WAIT_NANOSECONDS);
    }
    return -ETIMEDOUT;
}

long mw_desk_ask(uint64_t ledger, struct mw_desk_request request)
{
    if (!mw_desk_is_open() || !mw_lock(&lock, MW_LOCK_DESK))
        return -ENOENT;
    struct mw_desk_request *shared = &mw_header->request;
    long result = -ETIMEDOUT; /* if the last one is still unanswered, memwhy has gone */
    if (mw_acquire(shared->answered) == shared->asked) {
        shared->kind = request.kind;
        shared->file = request.file;
        shared->offset = request.offset;
        shared->size = request.size;
        /* `asked` publishes the request, and `answered` its result. */
        mw_publish(shared->asked, shared->asked + 1);
        result = wait_for_answer(ledger, shared);
    }
    mw_unlock(&lock);
    return result;
}
