/* The desk: how a probe gets from memwhy what its own process may no longer get for itself.
 *
 * It is a small file beside the ledgers, which every probe maps. A probe writes a request into its
 * own ledger's header, puts the ledger's id on the desk and rings. That needs no descriptor and no
 * path. A process that cannot open the folder at all gets the desk and a new ledger through a
 * socket.
 *
 * Any recorded process can write to the desk, so nothing on it is more than a hint. */
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include "base/text.h"

#define MW_DESK_FILE "desk"

/* A ledger's name is its id in decimal, and one of these. A spare is made ahead of time, for a
 * child that will be unable to reach even the socket. It gets its proper name when it first grows.
 */
#define MW_LEDGER_SUFFIX ".ledger"
#define MW_SPARE_SUFFIX ".spare"

/* The options of the same names. */
enum mw_probe_option {
    MW_INTERPRETER_FRAMES = 1 << 0,
    MW_PYTHON_OBJECTS = 1 << 1,
    MW_NO_PATCHING = 1 << 2,
    MW_FULL_STACKS = 1 << 3,
    MW_GUARD = 1 << 4,
    MW_SKIP_LEAK_CHECK = 1 << 5,
};

#define MW_LONGEST_INTERVAL (256 * MW_MIB)

struct mw_probe_options {
    uint64_t flags;
    uint64_t sample_interval; /* 0 if every heap block is recorded */
};

enum { MW_DESK_PLACES = 256 };

struct mw_desk {
    struct mw_probe_options options;
    uint32_t is_open;
    uint32_t rings; /* these two are futexes, and change with each request and each answer */
    uint32_t answers;
    /* By id, modulo their count. One may overwrite another, so a probe that waits posts again. */
    uint64_t ledgers[MW_DESK_PLACES];
};

enum mw_request_kind {
    MW_REQUEST_GROWTH, /* reserve `size` bytes of disk at `offset` */
    MW_REQUEST_TEXT,   /* copy up to `size` bytes of a file to `offset`, and give its whole size */
    MW_REQUEST_LOOK,   /* see probe/core/look.h */
};

enum mw_proc_file {
    MW_PROC_STATUS,
    MW_PROC_STAT,
    MW_PROC_MAPS,
    MW_PROC_THREADS, /* their ids, one to a line */
    MW_PROC_MEMINFO,
    MW_PROC_OVERCOMMIT,
    MW_PROC_FILE_COUNT,
};

static inline const char *mw_proc_file_path(enum mw_proc_file file)
{
    static const char *const paths[MW_PROC_FILE_COUNT] = {
        "/proc/self/status", "/proc/self/stat", "/proc/thread-self/maps",
        "/proc/self/task",   "/proc/meminfo",   "/proc/sys/vm/overcommit_memory"};
    return paths[file];
}

struct mw_desk_request {
    uint32_t asked; /* the request's number; written last */
    uint32_t answered;
    int64_t result; /* minus the error number on failure */
    uint32_t kind;
    uint32_t file;
    uint64_t offset;
    uint64_t size;
};

/* Anyone on the machine can find the socket, or take its name once memwhy has gone. So each side
 * shows one half of a key that only the recorded processes have, in their environment. */
enum { MW_HALF_KEY_SIZE = 16, MW_KEY_SIZE = 2 * MW_HALF_KEY_SIZE };

/* Sent in both directions. The answer comes with the file's descriptor, unless that failed. */
struct mw_file_order {
    char half_key[MW_HALF_KEY_SIZE];
    uint64_t ledger; /* its id, or 0 for the desk */
    uint64_t is_spare;
    uint64_t birth; /* in the answer: the sender's; see mw_proc_birth */
};

enum { MW_FIRST_EXTENT = 64 << 10 }; /* whole pages of any size */

/* An abstract address, which needs no path. Returns its length. */
static inline socklen_t mw_desk_address(const char *folder, struct sockaddr_un *ret)
{
    *ret = (struct sockaddr_un){AF_UNIX};
    const char *end = mw_append_decimal(stpcpy(ret->sun_path + 1, "memwhy-"),
                                        mw_hash_bytes(folder, strlen(folder), 0));
    return (socklen_t)(end - (const char *)ret);
}

/* `ret` needs 32 bytes more than the folder's path. */
static inline void mw_ledger_path(const char *folder, uint64_t id, const char *suffix, char *ret)
{
    stpcpy(mw_append_decimal(stpcpy(stpcpy(ret, folder), "/"), id), suffix);
}
