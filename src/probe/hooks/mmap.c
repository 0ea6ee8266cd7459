/* mmap and its kin. Unlike the heap's hooks these also record from inside the allocator, which
 * takes its own memory this way. glibc's malloc is the exception: it calls the kernel directly. */
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/mman.h>

#include "probe/check/heap.h"
#include "probe/check/roots.h"
#include "probe/core/hook_table.h"
#include "probe/core/sys.h"
#include "probe/heap/mappings.h"
#include "probe/heap/reservations.h"
#include "probe/start.h"
#include "probe/unwind/shortcut.h"

MW_HOOK(mmap);
MW_HOOK(munmap);
MW_HOOK(mremap);
MW_HOOK(mprotect);
MW_HOOK_ROW(mmap64, "mmap64");

#ifndef MREMAP_DONTUNMAP
#define MREMAP_DONTUNMAP 4
#endif

/* Runtimes also reserve gigabytes as writable but unbacked, and touch little of them. */
static enum mw_mapping_kind anonymous_kind(size_t size, int protection, int flags)
{
    if (protection == PROT_NONE || ((flags & MAP_NORESERVE) && size >= MW_GIB))
        return MW_MAPPING_RESERVED;
    return MW_MAPPING_USABLE;
}

/* A file on a disk can be dropped from memory, so its mapping is not recorded. Only a regular file
 * in memory has seals, and asking for them never waits for a file system. */
static enum mw_mapping_kind file_kind(int flags, int fd)
{
    return flags & MAP_SHARED && mw_syscall(fcntl, fd, F_GET_SEALS) >= 0 ? MW_MAPPING_SHARED
                                                                         : MW_MAPPING_OTHER;
}

/* Returns the mapping's site. */
MW_INLINE uint32_t record_result(void *start, size_t size, enum mw_mapping_kind kind,
                                 enum mw_mode outer, struct mw_origin origin)
{
    if (start != MAP_FAILED)
        return mw_mappings_add((uintptr_t)start, size, kind, origin);
    if (errno == ENOMEM && outer == MW_IN_PROGRAM && !mw_local.is_in_library)
        mw_mappings_note_failure(size, kind, origin); /* an allocator reports its own */
    return 0;
}

MW_EXPORT void *mmap(void *hint, size_t size, int protection, int flags, int fd, off_t offset)
{
    mw_probe_init();
    void *start = real_mmap(hint, size, protection, flags, fd, offset);
    if (MW_IS_CHECKING && start != MAP_FAILED)
        mw_check_mapped((uintptr_t)start, size, mw_origin_pc(MW_ORIGIN));
    struct mw_masked_entry entry;
    /* Programs try MAP_HUGETLB speculatively, so its refusal is not a failure. */
    if ((start != MAP_FAILED || !(flags & MAP_HUGETLB)) && mw_hook_enter_masked(&entry)) {
        const uint32_t site = record_result(
            start, size,
            flags & MAP_ANONYMOUS ? anonymous_kind(size, protection, flags) : file_kind(flags, fd),
            entry.outer, MW_ORIGIN);
        if (start != MAP_FAILED)
            mw_reservations_consider((uintptr_t)start, size, protection, flags, entry.outer,
                                     mw_origin_pc(MW_ORIGIN), site);
        mw_hook_leave_masked(&entry);
    }
    return start;
}

MW_EXPORT __typeof__(mmap) mmap64 __attribute__((alias("mmap")));

MW_EXPORT int munmap(void *start, size_t size)
{
    mw_probe_init();
    struct mw_masked_entry entry;
    const uint64_t stamp = mw_mappings_stamp();
    int result = real_munmap(start, size);
    if (result == 0 && mw_hook_enter_masked(&entry)) {
        mw_mappings_remove((uintptr_t)start, size, stamp);
        mw_reservations_cut((uintptr_t)start, size);
        mw_walker_note_unmapped(mw_local.walker, (uintptr_t)start, size);
        mw_hook_leave_masked(&entry);
    }
    return result;
}

MW_EXPORT void *mremap(void *old, size_t old_size, size_t size, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    void *target = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? va_arg(rest, void *) : NULL;
    va_end(rest);

    mw_probe_init();
    struct mw_masked_entry entry;
    if (!mw_hook_enter_masked(&entry))
        return real_mremap(old, old_size, size, flags, target);
    uint64_t stamp = mw_mappings_stamp();
    enum mw_mapping_kind kind = mw_mappings_kind_at((uintptr_t)old);
    mw_hook_leave_masked(&entry);
    void *start = real_mremap(old, old_size, size, flags, target);
    if (mw_hook_enter_masked(&entry)) {
        if (start != MAP_FAILED && !(flags & MREMAP_DONTUNMAP)) {
            mw_mappings_remove((uintptr_t)old, old_size, stamp);
            mw_reservations_cut((uintptr_t)old, old_size);
        }
        record_result(start, size, kind, entry.outer, MW_ORIGIN);
        mw_hook_leave_masked(&entry);
    }
    return start;
}

MW_EXPORT int mprotect(void *start, size_t size, int protection)
{
    mw_probe_init();
    int result = real_mprotect(start, size, protection);
    struct mw_masked_entry entry;
    if (result == 0 && mw_hook_enter_masked(&entry)) {
        mw_mappings_convert((uintptr_t)start, size, anonymous_kind(size, protection, 0), MW_ORIGIN);
        if (MW_IS_CHECKING && !(protection & PROT_WRITE) && entry.outer == MW_IN_PROGRAM)
            mw_check_protected((uintptr_t)start);
        mw_hook_leave_masked(&entry);
    }
    return result;
}
