/* dlsym, through which most programs find a driver. It takes its scope from its return address, so
 * any name that is not a driver's reaches the real dlsym by a jump, as if we were not there. */
#include <dlfcn.h>

#include "probe/attach/errands.h"
#include "probe/hooks/driver.h"
#include "probe/libraries/linked.h"
#include "probe/unwind/modules.h"

typedef void *lookup(void *handle, const char *name);

MW_JUMPING_HOOK(dlsym, mw_dlsym_route);

/* A sanitizer calls dlsym too early for mw_probe_init to run. */
static lookup *find_dlsym(void)
{
    if (!mw_peek(real_dlsym))
        mw_poke(real_dlsym, (lookup *)mw_linker_next("dlsym"));
    return mw_peek(real_dlsym);
}

static void *find_for_driver(void *handle, const char *name)
{
    struct mw_wrapped *wrapped = mw_wrapped_named(name);
    void *found = find_dlsym()(handle == RTLD_NEXT ? RTLD_DEFAULT : handle, name);
    if (handle != RTLD_NEXT && !mw_is_in_probe(found))
        return mw_wrapped_stand_in(wrapped, found);

    /* The lookup found our own export. That must not make a missing driver look present. */
    found = find_dlsym()(RTLD_NEXT, name);
    if (found || handle != RTLD_DEFAULT || !mw_foreign_is_near(name, __builtin_return_address(0)))
        return mw_wrapped_stand_in(wrapped, found);
    return find_dlsym()(RTLD_DEFAULT, name); /* again, to leave no error */
}

/* Whether RTLD_NEXT, for the code at `caller`, would come to the probe. */
static bool comes_before_probe(const void *caller)
{
    struct mw_object object;
    const struct link_map *link = mw_linker_self();
    if (!mw_modules_find((uintptr_t)caller, &object))
        return false;
    while ((link = link->l_prev) && link != object.link)
        ;
    return link;
}

lookup *mw_dlsym_route(void *handle, const char *name, const void *caller);

__attribute__((used)) lookup *mw_dlsym_route(void *handle, const char *name, const void *caller)
{
    if (!MW_IS_CHECKING && mw_linker_is_late())
        mw_run_errands(); /* a library that was just loaded is about to be called */
    if (name)
        mw_divert_module_allocators(handle, name);
    const bool is_ours =
        name && mw_wrapped_named(name) &&
        (handle != RTLD_NEXT || (!mw_linker_is_late() && comes_before_probe(caller)));
    return is_ours ? find_for_driver : find_dlsym();
}
