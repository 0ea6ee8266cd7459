#include "probe/attach/slots.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/mman.h>

#include "probe/core/sys.h"
#include "probe/unwind/modules.h"

#define MOST_SEARCHED_BYTES (8 * MW_MIB) /* of one segment */

/* The kernel ORs the word with 0, which changes nothing. */
static bool is_writable(uintptr_t address)
{
    static uint32_t unwatched;
    return mw_syscall(futex, &unwatched, FUTEX_WAKE_OP_PRIVATE, 0, 0, address,
                      FUTEX_OP(FUTEX_OP_OR, 0, FUTEX_OP_CMP_EQ, 0)) != -EFAULT;
}

bool mw_object_open(struct mw_open_object *object, const struct dl_phdr_info *info)
{
    *object = (struct mw_open_object){info->dlpi_addr, info->dlpi_phdr, info->dlpi_phnum};
    for (size_t i = 0; i < object->segment_count; i++) {
        const ElfW(Phdr) *segment = &object->segments[i];
        if (segment->p_type != PT_GNU_RELRO)
            continue;
        const uintptr_t start = object->bias + segment->p_vaddr;
        object->protected_start = mw_page_start(start);
        object->protected_end = mw_page_start(start + segment->p_memsz);
    }
    if (object->protected_start == object->protected_end || !is_writable(object->protected_start))
        return true;
    /* Protecting them is the loader's last step, but another tool may have undone that. */
    const bool is_in_use = mw_modules_is_finished(object->protected_start);
    object->protected_end = object->protected_start;
    return is_in_use;
}

static bool protect(const struct mw_open_object *object, int protection)
{
    return mw_syscall(mprotect, object->protected_start,
                      object->protected_end - object->protected_start, protection) == 0;
}

void mw_object_close(struct mw_open_object *object)
{
    if (object->is_unprotected)
        protect(object, PROT_READ);
}

bool mw_object_has(const struct mw_open_object *object, const void *address)
{
    for (size_t i = 0; i < object->segment_count; i++)
        if (object->segments[i].p_type == PT_LOAD &&
            (uintptr_t)address - object->bias - object->segments[i].p_vaddr <
                object->segments[i].p_memsz)
            return true;
    return false;
}

void mw_object_replace(struct mw_open_object *object, void **slot, void *old, void *new)
{
    const uintptr_t address = (uintptr_t)slot;
    const bool is_protected = address >= object->protected_start && address < object->protected_end;
    if (is_protected && !object->is_unprotected)
        object->is_unprotected = protect(object, PROT_READ | PROT_WRITE);
    /* A caller does not acquire the slot. All that a hook needs was written in an earlier call,
     * which memwhy has waited for. */
    if (address % sizeof *slot == 0 &&
        (is_protected ? object->is_unprotected : is_writable(address)))
        mw_compare_swap(*slot, old, new);
}

void mw_object_replace_values(struct mw_open_object *object, uintptr_t lowest, uintptr_t highest,
                              void *(*choose)(void *value))
{
    for (size_t i = 0; i < object->segment_count; i++) {
        const ElfW(Phdr) *segment = &object->segments[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
            continue;
        const uintptr_t start = mw_round_up(object->bias + segment->p_vaddr, sizeof(void *));
        const uintptr_t end =
            object->bias + segment->p_vaddr + mw_min(segment->p_memsz, MOST_SEARCHED_BYTES);
        for (uintptr_t at = start; at + sizeof(void *) <= end; at += sizeof(void *)) {
            if ((at == start || at % mw_page_size() == 0) && !mw_sys_readable(at))
                break;
            void *value = mw_peek(*(void **)at);
            void *other = (uintptr_t)value - lowest <= highest - lowest ? choose(value) : NULL;
            if (other)
                mw_object_replace(object, (void **)at, value, other);
        }
    }
}
