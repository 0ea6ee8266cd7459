#include "probe/hooks/driver.h"

#include <errno.h>
#include <string.h>

#include "probe/devices/entry_map.h"
#include "probe/unwind/modules.h"

MW_FROM_LINKER const char __ehdr_start[], __etext[];

/* A driver, or a layer over it, may come through another wrapper for the same request. */
static __thread bool is_in_driver __attribute__((tls_model("initial-exec")));

struct mw_wrapped *mw_wrapped_named(const char *name)
{
    for (const struct mw_hook *row = __start_mw_hooks; row != __stop_mw_hooks; row++)
        if (row->wrapped && mw_linker_same_name(row->name, name))
            return row->wrapped;
    return NULL;
}

bool mw_is_in_probe(const void *address)
{
    return (uintptr_t)address - (uintptr_t)__ehdr_start <
           (uintptr_t)__etext - (uintptr_t)__ehdr_start;
}

static bool claim(void **slot, void *expected, void *found)
{
    return mw_compare_swap(*slot, expected, found) || expected == found;
}

void *mw_wrapped_stand_in(struct mw_wrapped *wrapped, void *found)
{
    if (!wrapped || !found || mw_is_in_probe(found))
        return found;
    for (size_t i = 0; i < MW_LOOKUPS; i++)
        if (claim(&wrapped->found[i], NULL, found))
            return wrapped->stand_ins[i];
    for (size_t i = 0; i < MW_LOOKUPS; i++) {
        struct mw_object object;
        void *unloaded = mw_peek(wrapped->found[i]);
        if (!mw_modules_find((uintptr_t)unloaded, &object) &&
            claim(&wrapped->found[i], unloaded, found))
            return wrapped->stand_ins[i];
    }
    return found;
}

void mw_call_begin(struct mw_call *call)
{
    call->stamp = is_in_driver ? 0 : mw_entry_stamp();
    is_in_driver = true;
}

bool mw_call_end(struct mw_call *call)
{
    if (!call->stamp)
        return false;
    call->error_number = errno;
    is_in_driver = false;
    return mw_hook_enter_nested(&call->outer);
}

void mw_call_leave(const struct mw_call *call)
{
    errno = call->error_number;
    mw_hook_switch(call->outer);
}
