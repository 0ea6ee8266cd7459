/* Reading and writing whole files. Unless noted, an int result is 0 or an errno value. */
#pragma once

#include <unistd.h>

#include "base/buffer.h"

/* Leaves -1, since a second close could hit a file that another thread has just opened. */
static inline void mw_close_at(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

/* Closed at the end of its scope. */
#define mw_autoclose __attribute__((cleanup(mw_close_at)))

/* Append up to `limit` bytes. */
MW_MUST_CHECK int mw_fd_read(int fd, size_t limit, struct mw_buffer *ret);
MW_MUST_CHECK int mw_file_read(const char *path, size_t limit, struct mw_buffer *ret);

MW_MUST_CHECK int mw_fd_write(int fd, const void *bytes, size_t size);

/* Writes a file of mode 0600 beside `path` and renames it, so a reader sees the old contents or the
 * new. With `durable`, that also holds after a power cut. */
MW_MUST_CHECK int mw_file_replace(const char *path, const void *bytes, size_t size, bool durable);

/* As the shell's `>` does, except that a failure leaves an existing file as it was. */
MW_MUST_CHECK int mw_file_write(const char *path, const void *bytes, size_t size);

/* Whether both lead to one regular file. `other` may be NULL. */
bool mw_is_same_file(const char *path, const char *other);

/* The folder part of a path, with its last slash; "" if there is none. */
char *mw_folder_of(const char *path);

/* Returns a descriptor, or -1 unless `path` is a regular file. Opening a FIFO could block. */
int mw_open_regular(const char *path);
