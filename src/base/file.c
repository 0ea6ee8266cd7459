#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/text.h"

int mw_open_regular(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return -1;
    return open(path, O_RDONLY | O_CLOEXEC);
}

int mw_fd_read(int fd, size_t limit, struct mw_buffer *ret)
{
    while (limit) {
        size_t wanted = mw_min(limit, mw_max(ret->size, 16 * MW_KIB));
        ssize_t got = read(fd, mw_buffer_reserve(ret, wanted), wanted);
        size_t added = got > 0 ? (size_t)got : 0;
        mw_buffer_resize(ret, ret->size + added);
        limit -= added;
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            return errno;
    }
    return 0;
}

int mw_file_read(const char *path, size_t limit, struct mw_buffer *ret)
{
    mw_autoclose int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? errno : mw_fd_read(fd, limit, ret);
}

int mw_fd_write(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, (const char *)bytes + done, size - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno != EINTR)
            return errno;
    }
    return 0;
}

bool mw_is_same_file(const char *path, const char *other)
{
    struct stat first;
    struct stat second;
    return other && stat(path, &first) == 0 && S_ISREG(first.st_mode) &&
           stat(other, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

char *mw_folder_of(const char *path)
{
    return mw_format("%.*s", (int)(mw_basename(path) - path), path);
}

int mw_file_replace(const char *path, const void *bytes, size_t size, bool durable)
{
    mw_autofree char *folder = mw_folder_of(path);
    mw_autofree char *draft = mw_format("%s.memwhy-XXXXXX", folder);
    int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        return errno;
    int failure = mw_fd_write(fd, bytes, size);
    if (!failure && durable && fdatasync(fd) != 0 && errno != EINVAL)
        failure = errno;
    if (close(fd) != 0 && !failure)
        failure = errno;
    if (!failure && rename(draft, path) != 0)
        failure = errno;
    if (failure)
        unlink(draft);
    return failure;
}

int mw_file_write(const char *path, const void *bytes, size_t size)
{
    struct stat status;
    if (lstat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, W_OK) == 0) {
        int failure = mw_file_replace(path, bytes, size, false);
        if (!failure)
            chmod(path, status.st_mode & ACCESSPERMS);
        if (failure != EACCES && failure != EBUSY) /* else a read-only folder, or a mounted file */
            return failure;
    }
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (fd < 0)
        return errno;
    int failure = mw_fd_write(fd, bytes, size);
    return close(fd) != 0 && !failure ? errno : failure;
}
