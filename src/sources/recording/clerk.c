#include "sources/recording/clerk.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/units.h"
#include "sources/recording/ledgers.h"
#include "sources/recording/stub.h"

/* For a process that cannot ring, and lest a ring be missed. */
#define LONGEST_WAIT (200 * MW_MILLISECOND)
#define MOST_GROWTH (16 * MW_GIB)

enum { THREAD_STACK = 256 << 10 };

struct mw_clerk {
    const char *folder;
    char *variable;
    int file;
    struct mw_desk *desk; /* only for the kernel, which survives if the file is cut short */
    int socket;
    int looks; /* the end to write to, or -1 */
    bool is_closing;
    size_t thread_count;
    pthread_t threads[2];
};

/* A system call orders nothing. The fence publishes to the probe what was written before. */
#define WRITE_FIELD(fd, type, field, value)                                                        \
    do {                                                                                           \
        const __typeof__(((type *)0)->field) written = (value);                                    \
        __atomic_thread_fence(__ATOMIC_RELEASE);                                                   \
        (void)!pwrite(fd, &written, sizeof written, offsetof(type, field));                        \
    } while (0)

static char *path_of(const struct mw_clerk *clerk, uint64_t id, const char *suffix)
{
    return mw_format("%s/%" PRIu64 "%s", clerk->folder, id, suffix);
}

static int open_file(const char *path, int flags)
{
    return open(path, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC | flags, 0600);
}

static int innermost_pid(int pid)
{
    mw_autofree char *path = mw_format("/proc/%d/status", pid);
    mw_autobuffer status = {0};
    char *ids =
        mw_file_read(path, SIZE_MAX, &status) ? NULL : strstr(mw_buffer_text(&status), "\nNSpid:");
    for (ids = ids ? ids + strlen("\nNSpid:") : NULL; ids && *ids == '\t';)
        pid = (int)strtol(ids, &ids, 10);
    return pid;
}

static int list_threads(int pid, struct mw_buffer *ret)
{
    mw_autofree char *path = mw_format("/proc/%d/task", pid);
    DIR *listing = opendir(path);
    if (!listing)
        return errno;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (*entry->d_name != '.')
            mw_buffer_printf(ret, "%d\n", innermost_pid((int)strtol(entry->d_name, NULL, 10)));
    closedir(listing);
    return 0;
}

static int read_proc(int pid, enum mw_proc_file file, struct mw_buffer *ret)
{
    const char *usual = mw_proc_file_path(file);
    mw_autofree char *own = mw_format("/proc/%d/%s", pid, mw_basename(usual));
    return file == MW_PROC_THREADS
               ? list_threads(pid, ret)
               : mw_file_read(strstr(usual, "self/") ? own : usual, SIZE_MAX, ret);
}

/* The process that has the ledger, or 0. In a pid namespace it knows itself by another number. */
static int find_writer(const char *path, int own_pid)
{
    if (mw_ledger_is_mapped_by(path, own_pid))
        return own_pid;
    DIR *listing = opendir("/proc");
    int found = 0;
    for (const struct dirent *entry; listing && !found && (entry = readdir(listing));) {
        const int pid = (int)strtol(entry->d_name, NULL, 10);
        if (pid && innermost_pid(pid) == own_pid && mw_ledger_is_mapped_by(path, pid))
            found = pid;
    }
    if (listing)
        closedir(listing);
    return found;
}

static int64_t copy_text(int fd, const char *path, const struct mw_ledger_header *header)
{
    const struct mw_desk_request *request = &header->request;
    const int pid = find_writer(path, header->pid);
    struct stat status;
    if (request->file >= MW_PROC_FILE_COUNT || !pid || fstat(fd, &status) != 0 ||
        request->offset > (uint64_t)status.st_size ||
        request->size > (uint64_t)status.st_size - request->offset)
        return -EPERM;
    mw_autobuffer text = {0};
    const int failure = read_proc(pid, request->file, &text);
    const size_t size = mw_min(text.size, request->size);
    return failure ? -failure
           : pwrite(fd, text.bytes, size, (off_t)request->offset) == (ssize_t)size
               ? (int64_t)text.size
               : -EIO;
}

static int64_t carry_out(struct mw_clerk *clerk, int fd, const char *path,
                         const struct mw_ledger_header *header)
{
    const struct mw_desk_request *request = &header->request;
    switch (request->kind) {
    case MW_REQUEST_GROWTH:
        return request->size > MOST_GROWTH || request->offset > (uint64_t)lseek(fd, 0, SEEK_END)
                   ? -EFBIG
                   : -posix_fallocate(fd, (off_t)request->offset, (off_t)request->size);
    case MW_REQUEST_TEXT:
        return copy_text(fd, path, header);
    case MW_REQUEST_LOOK:
        return send(mw_acquire(clerk->looks), "", 1, MSG_DONTWAIT | MSG_NOSIGNAL) > 0 ||
                       errno == EAGAIN
                   ? 0
                   : -ENOENT;
    default:
        return -EINVAL;
    }
}

static void answer(struct mw_clerk *clerk, uint64_t id)
{
    mw_autofree char *path = path_of(clerk, id, MW_LEDGER_SUFFIX);
    mw_autofree char *spare = path_of(clerk, id, MW_SPARE_SUFFIX);
    struct mw_ledger_header header;
    if (access(path, F_OK) != 0 && mw_ledger_read_header(spare, &header))
        rename(spare, path);
    mw_autoclose int fd = open_file(path, 0);
    /* The second reading has the whole of a request whose number the first one saw. */
    for (int reading = 0; reading < 2; reading++) {
        __atomic_thread_fence(__ATOMIC_SEQ_CST); /* the first also follows the desk's clearing */
        if (pread(fd, &header, sizeof header, 0) != sizeof header ||
            header.request.asked == header.request.answered)
            return;
    }
    WRITE_FIELD(fd, struct mw_ledger_header, request.result, carry_out(clerk, fd, path, &header));
    WRITE_FIELD(fd, struct mw_ledger_header, request.answered, header.request.asked);
}

static void serve_desk(void *context)
{
    struct mw_clerk *clerk = context;
    uint32_t answers = 0;
    for (struct mw_desk desk; !mw_acquire(clerk->is_closing) &&
                              pread(clerk->file, &desk, sizeof desk, 0) == sizeof desk;) {
        for (size_t at = 0; at < MW_DESK_PLACES; at++) {
            if (!desk.ledgers[at])
                continue;
            (void)!pwrite(clerk->file, &(uint64_t){0}, sizeof *desk.ledgers,
                          (off_t)offsetof(struct mw_desk, ledgers[at]));
            answer(clerk, desk.ledgers[at]);
            WRITE_FIELD(clerk->file, struct mw_desk, answers, ++answers);
            syscall(SYS_futex, &clerk->desk->answers, FUTEX_WAKE, INT32_MAX);
        }
        const struct timespec timeout = mw_timespec(LONGEST_WAIT);
        syscall(SYS_futex, &clerk->desk->rings, FUTEX_WAIT, desk.rings, &timeout);
    }
}

/* A process may have made the file itself, and then found no room in it. No other is handed out. */
static int make_file(const struct mw_clerk *clerk, const struct mw_file_order *order)
{
    if (!order->ledger)
        return fcntl(clerk->file, F_DUPFD_CLOEXEC, 0);
    mw_autofree char *path =
        path_of(clerk, order->ledger, order->is_spare ? MW_SPARE_SUFFIX : MW_LEDGER_SUFFIX);
    struct stat status;
    if (lstat(path, &status) == 0 && !status.st_size)
        unlink(path);
    int fd = open_file(path, O_CREAT | O_EXCL);
    if (posix_fallocate(fd, 0, order->is_spare ? getpagesize() : MW_FIRST_EXTENT) != 0)
        mw_close_at(&fd);
    return fd;
}

static void send_file(const struct mw_clerk *clerk, struct msghdr *message, int fd)
{
    struct cmsghdr *head = message->msg_control;
    *head = (struct cmsghdr){CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(head), &fd, sizeof fd);
    message->msg_controllen = fd < 0 ? 0 : CMSG_SPACE(sizeof fd);
    sendmsg(clerk->socket, message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* Takes as long whatever it is given, so that the key cannot be guessed piece by piece. */
static bool has_key(const struct mw_clerk *clerk, const struct mw_file_order *order)
{
    int difference = 0;
    for (size_t at = 0; at < MW_HALF_KEY_SIZE; at++)
        difference |= order->half_key[at] ^ clerk->variable[at];
    return !difference;
}

static void serve_socket(void *context)
{
    struct mw_clerk *clerk = context;
    while (!mw_acquire(clerk->is_closing)) {
        struct mw_file_order order;
        struct ucred sender;
        union {
            struct cmsghdr head;
            char room[CMSG_SPACE(sizeof sender)]; /* and none for descriptors */
        } control;
        struct msghdr message = {&(struct sockaddr_un){0},
                                 sizeof(struct sockaddr_un),
                                 &(struct iovec){&order, sizeof order},
                                 1,
                                 &control,
                                 sizeof control};
        if (recvmsg(clerk->socket, &message, 0) != sizeof order || !has_key(clerk, &order))
            continue;
        memcpy(&sender, CMSG_DATA(&control.head), sizeof sender);
        memcpy(order.half_key, clerk->variable + MW_HALF_KEY_SIZE, MW_HALF_KEY_SIZE);
        order.birth = mw_birth_of(sender.pid);
        mw_autoclose int fd = make_file(clerk, &order);
        send_file(clerk, &message, fd);
    }
}

static void *run_desk(void *context)
{
    struct mw_clerk *clerk = context;
    (void)!mw_attempt(serve_desk, clerk);
    WRITE_FIELD(clerk->file, struct mw_desk, is_open, false);
    return NULL;
}

static void *run_socket(void *context)
{
    (void)!mw_attempt(serve_socket, context);
    shutdown(((struct mw_clerk *)context)->socket, SHUT_RDWR);
    return NULL;
}

static bool start_thread(struct mw_clerk *clerk, void *(*run)(void *))
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK);
    const bool has_started =
        pthread_create(&clerk->threads[clerk->thread_count], &attributes, run, clerk) == 0;
    pthread_attr_destroy(&attributes);
    clerk->thread_count += has_started;
    return has_started;
}

/* Without it only those processes go unrecorded that cannot open the folder, and they say so. */
static void open_socket(struct mw_clerk *clerk)
{
    uint64_t key[2];
    struct sockaddr_un address;
    const socklen_t length = mw_desk_address(clerk->folder, &address);
    clerk->socket = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    const bool is_bound =
        getrandom(key, sizeof key, GRND_NONBLOCK) == sizeof key &&
        setsockopt(clerk->socket, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)) == 0 &&
        bind(clerk->socket, (struct sockaddr *)&address, length) == 0;
    clerk->variable =
        is_bound ? mw_format("%016" PRIx64 "%016" PRIx64 "%s", key[0], key[1], clerk->folder)
                 : mw_format("%s", clerk->folder);
    if (!is_bound || !start_thread(clerk, run_socket))
        mw_close_at(&clerk->socket);
}

struct mw_error *mw_clerk_create(const char *folder, struct mw_probe_options options,
                                 struct mw_clerk **ret)
{
    struct mw_clerk *clerk = *ret = mw_zalloc(1, sizeof *clerk);
    mw_autofree char *path = mw_format("%s/" MW_DESK_FILE, folder);
    *clerk = (struct mw_clerk){folder, NULL, open_file(path, O_CREAT | O_EXCL), MAP_FAILED, -1, -1};
    const int failure = clerk->file < 0 ? errno
                                        : mw_fd_write(clerk->file, &(struct mw_desk){options, true},
                                                      sizeof *clerk->desk);
    if (failure)
        return mw_error_os(failure, "cannot write %s", path);
    clerk->desk =
        mmap(NULL, sizeof *clerk->desk, PROT_READ | PROT_WRITE, MAP_SHARED, clerk->file, 0);
    if (clerk->desk == MAP_FAILED || !start_thread(clerk, run_desk))
        WRITE_FIELD(clerk->file, struct mw_desk, is_open, false);
    open_socket(clerk);
    return NULL;
}

void mw_clerk_destroy(struct mw_clerk *clerk)
{
    if (!clerk)
        return;
    mw_publish(clerk->is_closing, true);
    WRITE_FIELD(clerk->file, struct mw_desk, rings, (uint32_t)mw_now());
    if (clerk->desk != MAP_FAILED)
        syscall(SYS_futex, &clerk->desk->rings, FUTEX_WAKE, INT32_MAX);
    shutdown(clerk->socket, SHUT_RDWR);
    while (clerk->thread_count)
        pthread_join(clerk->threads[--clerk->thread_count], NULL);
    if (clerk->desk != MAP_FAILED)
        munmap(clerk->desk, sizeof *clerk->desk);
    mw_close_at(&clerk->file);
    mw_close_at(&clerk->socket);
    mw_close_at(&clerk->looks);
    free(clerk->variable);
    free(clerk);
}

void mw_clerk_stand_in(struct mw_clerk *clerk)
{
    clerk->thread_count = 0;
    if (clerk->desk != MAP_FAILED)
        start_thread(clerk, run_desk);
    if (clerk->socket >= 0)
        start_thread(clerk, run_socket);
}

const char *mw_clerk_variable(const struct mw_clerk *clerk)
{
    return clerk->variable;
}

int mw_clerk_watch_for_looks(struct mw_clerk *clerk)
{
    int ends[2] = {-1, -1};
    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends);
    mw_publish(clerk->looks, ends[1]);
    return ends[0];
}
