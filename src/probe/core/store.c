#include "probe/core/store.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/text.h"
#include "probe/core/desk.h"
#include "probe/core/filter.h"
#include "probe/core/lock.h"
#include "probe/core/spares.h"
#include "probe/core/sys.h"

enum { MAX_EXTENTS = 256 };
#define RETRY_PAUSE (50 * MW_MILLISECOND)

/* The file is mapped an extent at a time, to take no more address space than it needs. */
struct extent {
    char *start;
    size_t size;
};

static struct {
    uint32_t lock;
    char *next; /* the free end of the last extent */
    size_t room;
    uint64_t id;
    uint64_t file_size;
    uint64_t retry_time;
    unsigned extent_count;
    struct extent extents[MAX_EXTENTS];
    char path[PATH_MAX + 64];
} store;

static long write_zeros(int fd, uint64_t offset, uint64_t end)
{
    static char zeros[64 * MW_KIB];
    while (offset < end) {
        long written = mw_syscall(pwrite64, fd, zeros, mw_min(sizeof zeros, end - offset), offset);
        if (written > 0)
            offset += (uint64_t)written;
        else if (written != -EINTR)
            return written ?: -ENOSPC;
    }
    return 0;
}

/* A store into a hole on a full disk is SIGBUS, and growing past the size limit is SIGXFSZ. */
static long reserve_space(int fd, size_t size)
{
    struct rlimit limit = {0};
    if (mw_syscall(prlimit64, 0, RLIMIT_FSIZE, 0, &limit) == 0 &&
        store.file_size + size > limit.rlim_cur)
        return -EFBIG;
    long result = mw_syscall(fallocate, fd, 0, store.file_size, size);
    if (result == 0 || result == -ENOSPC || result == -EDQUOT)
        return result;
    return write_zeros(fd, store.file_size, store.file_size + size);
}

/* These three return the mapping's address, or minus the error number. The first closes `fd`. */
static long map_from(int fd, size_t size, bool has_space)
{
    long result = fd < 0 ? fd : has_space ? 0 : reserve_space(fd, size);
    if (result == 0)
        result = mw_syscall(mmap, 0, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, store.file_size);
    mw_syscall(close, fd);
    return result;
}

/* With a size of zero, mremap maps the same file once more, and that needs no descriptor. */
static long map_through_memwhy(size_t size)
{
    const struct extent *last = &store.extents[store.extent_count - 1];
    long result = mw_desk_ask(store.id, (struct mw_desk_request){.kind = MW_REQUEST_GROWTH,
                                                                 .offset = store.file_size,
                                                                 .size = size});
    if (result == 0)
        result = mw_syscall(mremap, last->start + last->size - mw_page_size(), 0,
                            mw_page_size() + size, MREMAP_MAYMOVE);
    if (result < 0)
        return result;
    mw_syscall(munmap, result, mw_page_size());
    return result + (long)mw_page_size();
}

static long map_next(size_t size)
{
    if (store.extent_count == MAX_EXTENTS)
        return -EFBIG;
    const long start = map_from(mw_sys_open(store.path, O_RDWR | O_NOFOLLOW), size, false);
    if (start >= 0 || start == -ENOSPC || start == -EDQUOT || start == -ENOMEM)
        return start;
    const long other = map_through_memwhy(size);
    return other < 0 ? start : other;
}

static void add_extent(long start, size_t size)
{
    store.extents[store.extent_count++] = (struct extent){(char *)start, size};
    store.file_size += size;
}

static void *claim(enum mw_section_tag tag, size_t span)
{
    struct mw_ledger_section *section = (struct mw_ledger_section *)store.next;
    section->tag = tag;
    section->size = span - sizeof *section;
    store.next += span;
    store.room -= span;
    /* Publishes the tag and the size to a live reader. */
    mw_publish(mw_header->used, mw_header->used + span);
    return section + 1;
}

static bool grow(size_t span)
{
    if (store.retry_time && mw_now() < store.retry_time)
        return false;
    size_t size = mw_max(MW_FIRST_EXTENT, mw_min(store.file_size / 8, 8 * MW_MIB));
    size = mw_round_up(mw_max(size, span), mw_page_size());
    long start = map_next(size);
    if (start < 0) {
        mw_header->space_errno = (int32_t)-start;
        store.retry_time = mw_now() + RETRY_PAUSE;
        mw_note_trouble(MW_TROUBLE_NO_SPACE);
        return false;
    }
    add_extent(start, size);
    if (store.room)
        claim(MW_SECTION_PADDING, store.room);
    store.next = (char *)start;
    store.room = size;
    return true;
}

void *mw_store_section(enum mw_section_tag tag, size_t size)
{
    size_t span = sizeof(struct mw_ledger_section) + mw_round_up(size, 64);
    if (!mw_lock(&store.lock, MW_LOCK_STORE))
        return NULL;
    void *room = span <= store.room || grow(span) ? claim(tag, span) : NULL;
    mw_unlock(&store.lock);
    return room;
}

void mw_store_commit(void *room, size_t used)
{
    mw_assert(used <= ((struct mw_ledger_section *)room - 1)->size);
    mw_publish(((struct mw_ledger_section *)room - 1)->used, used);
}

bool mw_store_add(enum mw_section_tag tag, const void *bytes, size_t size)
{
    void *room = mw_store_section(tag, size);
    if (room)
        mw_store_commit(memcpy(room, bytes, size), size);
    return room;
}

static void unmap_extents_from(unsigned first)
{
    for (; store.extent_count > first; store.extent_count--)
        mw_syscall(munmap, store.extents[store.extent_count - 1].start,
                   store.extents[store.extent_count - 1].size);
}

void mw_store_close(void)
{
    mw_publish(mw_header, NULL);
    unmap_extents_from(0);
}

/* Maps the start of a new ledger by the first way that is open. Its birth may be corrected. */
static struct extent map_first(const char *folder, struct mw_ledger_header *identity)
{
    store.id = mw_mix(identity->start_time + (uint64_t)identity->pid * MW_GOLDEN) | 1;
    mw_ledger_path(folder, store.id, MW_LEDGER_SUFFIX, store.path);
    const int fd = mw_sys_open(store.path, O_RDWR | O_NOFOLLOW | O_CREAT | O_EXCL);
    long start = map_from(fd, MW_FIRST_EXTENT, false);
    if (start < 0) {
        struct mw_file_order order = {.ledger = store.id};
        start = map_from(mw_desk_order_file(&order), MW_FIRST_EXTENT, true);
        identity->birth = start < 0 ? identity->birth : order.birth;
    }
    if (start >= 0)
        return (struct extent){(char *)start, MW_FIRST_EXTENT};
    char *spare = fd < 0 ? mw_spare_take(&store.id) : NULL;
    mw_ledger_path(folder, store.id, MW_LEDGER_SUFFIX, store.path);
    return (struct extent){spare, mw_page_size()};
}

/* An empty file tells the reader of the miss, and needs no descriptor. */
static void note_miss(struct mw_ledger_header *parents, int pid)
{
    const long error = mw_has_unseen_filter()
                           ? -EPERM
                           : mw_syscall(mknodat, AT_FDCWD, store.path, S_IFREG | 0600, 0);
    if (error && error != -EEXIST)
        mw_note_lost_child(parents, pid);
}

bool mw_store_open(const char *folder, struct mw_ledger_header *identity)
{
    /* A parent's header stays mapped until it is known whether it must tell of a failure here. */
    struct mw_ledger_header *parents = mw_header;
    const struct extent parents_first = store.extents[0];
    mw_header = NULL;
    unmap_extents_from(1);
    store.extent_count = 0;
    store.lock = 0;
    store.file_size = store.retry_time = 0;

    const struct extent first = map_first(folder, identity);
    if (!first.start)
        note_miss(parents, identity->pid);
    if (parents)
        mw_syscall(munmap, parents_first.start, parents_first.size);
    if (!first.start)
        return false;

    add_extent((long)first.start, first.size);
    struct mw_ledger_header *header = (struct mw_ledger_header *)first.start;
    *header = *identity;
    header->version = MW_LEDGER_VERSION;
    header->used = sizeof *header;
    /* The magic publishes the header. */
    __atomic_thread_fence(__ATOMIC_RELEASE);
    memcpy(header->magic, MW_LEDGER_MAGIC, sizeof header->magic);
    store.next = (char *)(header + 1);
    store.room = first.size - sizeof *header;
    mw_header = header;
    return true;
}

long mw_store_fetch(enum mw_proc_file file, const char *room, size_t size)
{
    uint64_t offset = 0;
    const struct extent *extent = store.extents;
    for (; room < extent->start || room >= extent->start + extent->size; extent++)
        offset += extent->size;
    return mw_desk_ask(store.id,
                       (struct mw_desk_request){.kind = MW_REQUEST_TEXT,
                                                .file = file,
                                                .offset = offset + (uint64_t)(room - extent->start),
                                                .size = size});
}

bool mw_store_ask_for_look(void)
{
    return mw_desk_ask(store.id, (struct mw_desk_request){.kind = MW_REQUEST_LOOK}) == 0;
}

bool mw_table_append(struct mw_table *table, enum mw_section_tag tag, const void *record,
                     size_t size)
{
    uint32_t place = table->count + (1U << MW_TABLE_FIRST_ORDER);
    unsigned order = 31 ^ (unsigned)__builtin_clz(place);
    if (order >= MW_TABLE_ORDERS) {
        mw_note_trouble(MW_TROUBLE_TABLE_FULL);
        return false;
    }
    if (!table->sections[order])
        table->sections[order] = mw_store_section(tag, size << order);
    char *room = table->sections[order];
    if (!room)
        return false;
    size_t offset = (place ^ 1U << order) * size;
    memcpy(room + offset, record, size);
    mw_store_commit(room, offset + size);
    /* Publishes the record and its section. An id that comes from an index is published there. */
    mw_publish(table->count, table->count + 1);
    return true;
}
