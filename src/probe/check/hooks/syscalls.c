/* Checks the buffers passed to libc's common system calls, and then makes the call unchanged. */
#include <errno.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "probe/check/guard.h"
#include "probe/check/heap.h"
#include "probe/check/lookup.h"
#include "probe/check/state.h"
#include "probe/core/stacks.h"
#include "probe/core/sys.h"
#include "probe/start.h"

enum { MOST_VECTORS = 1024 };

struct call {
    const char *function;
    struct mw_origin origin;
    bool has_noted;
    struct mw_known_block block; /* the one that was noted */
};

static void note(struct call *call, uintptr_t address, size_t size,
                 const struct mw_known_block *block)
{
    mw_misuse_note(MW_BAD_BUFFER, call->function, mw_site_of_caller(&mw_heap, call->origin),
                   address, size, block);
    call->has_noted = true;
    call->block = *block;
    if (block->place == MW_IN_LIVE_BLOCK && !mw_is_guarded(address))
        mw_check_zones(&call->block, MW_NO_SITE);
}

static bool looks_freed(uintptr_t address)
{
    return mw_is_guarded(address) ||
           (mw_sys_readable(address & -(uintptr_t)8) && *(const uint8_t *)address == MW_POISON);
}

static void check_buffer(struct call *call, const void *buffer, size_t size)
{
    const uintptr_t address = (uintptr_t)buffer;
    if (!size || call->has_noted || mw_is_on_own_stack(address) || !mw_hook_enter_if_recording())
        return;
    struct mw_known_block block;
    if (mw_lookup_live(address, &block)) {
        if (size > block.size || address - block.start > block.size - size)
            note(call, address, size, &block);
    } else if (looks_freed(address)) {
        block = mw_lookup_any(address);
        if (block.place == MW_IN_FREED_BLOCK && !block.is_gone)
            note(call, address, size, &block);
    }
    mw_hook_leave();
}

static void check_vectors(struct call *call, const struct iovec *vectors, size_t count)
{
    if (!count || count > MOST_VECTORS)
        return;
    check_buffer(call, vectors, count * sizeof *vectors);
    if (call->has_noted || !mw_sys_readable((uintptr_t)vectors) ||
        !mw_sys_readable((uintptr_t)(vectors + count) - 8))
        return;
    for (size_t i = 0; i < count; i++)
        check_buffer(call, vectors[i].iov_base, vectors[i].iov_len);
}

static void check_message(struct call *call, const struct msghdr *message)
{
    check_buffer(call, message, sizeof *message);
    if (!call->has_noted && mw_sys_readable((uintptr_t)message))
        check_vectors(call, message->msg_iov, message->msg_iovlen);
}

/* Restores the pattern, so that the kernel's write is not reported as a second error. */
static void restore_pattern(const struct mw_known_block *block)
{
    struct mw_known_block now = mw_lookup_any(block->start);
    if (now.start != block->start || now.size != block->size || now.place != block->place ||
        now.is_gone)
        return;
    if (mw_is_guarded(block->start) && block->place == MW_IN_LIVE_BLOCK)
        memset((char *)block->start + block->size, MW_POISON,
               -(block->start + block->size) % mw_page_size());
    else if (block->place == MW_IN_LIVE_BLOCK)
        mw_zone_fill((char *)block->start + block->size, mw_zone_size(block->size),
                     block->allocator);
    else if (!mw_is_guarded(block->start))
        memset((void *)block->start, MW_POISON, mw_poisoned_size(block->size));
}

static ssize_t finish(struct call *call, const void *buffer, ssize_t result)
{
    const bool has_faulted = result < 0 && errno == EFAULT;
    if (mw_likely(!call->has_noted && !has_faulted) || !mw_hook_enter_if_recording())
        return result;
    if (!call->has_noted)
        note(call, (uintptr_t)buffer, 0, &(struct mw_known_block){.place = MW_UNMAPPED});
    else if (mw_is_in_block(&call->block))
        restore_pattern(&call->block);
    mw_hook_leave();
    return result;
}

#define BUFFER check_buffer(&call, buffer, size)
#define VECTORS check_vectors(&call, buffer, (size_t)count)
#define MESSAGE check_message(&call, buffer)

/* NOLINTBEGIN(bugprone-macro-parentheses): parameter lists cannot be bracketed again */
#define DEFINE(symbol, name, check, parameters, arguments)                                         \
    static ssize_t(*real_##symbol) parameters;                                                     \
    MW_EXPORT ssize_t mw_##symbol parameters __asm__(#symbol);                                     \
    MW_HOOK_ROW(mw_##symbol, #symbol, .real = (void **)&real_##symbol);                            \
    ssize_t mw_##symbol parameters                                                                 \
    {                                                                                              \
        struct call call = {name, MW_ORIGIN};                                                      \
        mw_probe_init();                                                                           \
        check;                                                                                     \
        return finish(&call, buffer, real_##symbol arguments);                                     \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* clang-format off */
DEFINE(read, "read", BUFFER, (int fd, void *buffer, size_t size), (fd, buffer, size))
DEFINE(write, "write", BUFFER, (int fd, const void *buffer, size_t size), (fd, buffer, size))
DEFINE(pread, "pread64", BUFFER, (int fd, void *buffer, size_t size, off_t at), (fd, buffer, size, at))
DEFINE(pread64, "pread64", BUFFER, (int fd, void *buffer, size_t size, off_t at), (fd, buffer, size, at))
DEFINE(pwrite, "pwrite64", BUFFER, (int fd, const void *buffer, size_t size, off_t at), (fd, buffer, size, at))
DEFINE(pwrite64, "pwrite64", BUFFER, (int fd, const void *buffer, size_t size, off_t at), (fd, buffer, size, at))
DEFINE(readv, "readv", VECTORS, (int fd, const void *buffer, int count), (fd, buffer, count))
DEFINE(writev, "writev", VECTORS, (int fd, const void *buffer, int count), (fd, buffer, count))
DEFINE(preadv, "preadv", VECTORS, (int fd, const void *buffer, int count, off_t at), (fd, buffer, count, at))
DEFINE(preadv64, "preadv", VECTORS, (int fd, const void *buffer, int count, off_t at), (fd, buffer, count, at))
DEFINE(pwritev, "pwritev", VECTORS, (int fd, const void *buffer, int count, off_t at), (fd, buffer, count, at))
DEFINE(pwritev64, "pwritev", VECTORS, (int fd, const void *buffer, int count, off_t at), (fd, buffer, count, at))
DEFINE(recv, "recv", BUFFER, (int fd, void *buffer, size_t size, int flags), (fd, buffer, size, flags))
DEFINE(send, "send", BUFFER, (int fd, const void *buffer, size_t size, int flags), (fd, buffer, size, flags))
DEFINE(recvfrom, "recvfrom", BUFFER, (int fd, void *buffer, size_t size, int flags, void *peer, void *peer_size),
      (fd, buffer, size, flags, peer, peer_size))
DEFINE(sendto, "sendto", BUFFER, (int fd, const void *buffer, size_t size, int flags, const void *peer, socklen_t peer_size),
      (fd, buffer, size, flags, peer, peer_size))
DEFINE(recvmsg, "recvmsg", MESSAGE, (int fd, void *buffer, int flags), (fd, buffer, flags))
DEFINE(sendmsg, "sendmsg", MESSAGE, (int fd, const void *buffer, int flags), (fd, buffer, flags))
DEFINE(readlink, "readlink", BUFFER, (const char *path, char *buffer, size_t size), (path, buffer, size))
DEFINE(getrandom, "getrandom", BUFFER, (void *buffer, size_t size, unsigned flags), (buffer, size, flags))
DEFINE(__read_chk, "read", BUFFER, (int fd, void *buffer, size_t size, size_t room), (fd, buffer, size, room))
DEFINE(__pread_chk, "pread64", BUFFER, (int fd, void *buffer, size_t size, off_t at, size_t room), (fd, buffer, size, at, room))
DEFINE(__pread64_chk, "pread64", BUFFER, (int fd, void *buffer, size_t size, off_t at, size_t room), (fd, buffer, size, at, room))
DEFINE(__recv_chk, "recv", BUFFER, (int fd, void *buffer, size_t size, size_t room, int flags),
      (fd, buffer, size, room, flags))
/* clang-format on */
