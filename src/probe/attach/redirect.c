#include "probe/attach/redirect.h"

#include "base/text.h"
#include "probe/attach/slots.h"
#include "probe/core/real.h"
#include "probe/hooks/driver.h"

/* Most imports are long C++ names, so only their start is hashed. */
enum { HASHED_LETTERS = 12, SLOT_COUNT = 1024, MOST_DRIVER_FUNCTIONS = 256 };

static struct redirection {
    const struct mw_hook *row; /* NULL if the slot is unused */
    void *hook;
    void *real; /* NULL if it depends on the caller */
} redirections[SLOT_COUNT];

static struct mw_late_hooks late_hooks;
static const struct link_map *last_redirected;

static size_t home_of(const char *name)
{
    uint32_t hash = 0;
    for (size_t at = 0; at < HASHED_LETTERS && name[at]; at++)
        hash = hash * 33 + (uint8_t)name[at];
    return hash % SLOT_COUNT;
}

/* The unused one at the end of its chain, if there is none of that name. */
static struct redirection *redirection_for(const char *name)
{
    size_t at = home_of(name);
    while (redirections[at].row && !mw_linker_same_name(redirections[at].row->name, name))
        at = (at + 1) % SLOT_COUNT;
    return &redirections[at];
}

/* A new program would keep a preloaded probe for good, so it is not followed. */
static bool starts_programs(const char *name)
{
    static const char *const prefixes[] = {"exec",   "fexec", "posix_spawn",
                                           "system", "popen", "quick_exit"};
    for (size_t i = 0; i < mw_countof(prefixes); i++)
        if (mw_starts_with(name, prefixes[i]))
            return true;
    return false;
}

/* It is there only for the probe to define, so the program has NULL for it. */
static bool is_annotation(const struct mw_hook *row)
{
    return mw_linker_same_name(row->name, "memwhy_note");
}

void mw_redirect_init(struct mw_late_hooks hooks)
{
    late_hooks = hooks;
    for (const struct mw_hook *row = __start_mw_hooks; row != __stop_mw_hooks; row++) {
        struct redirection redirection = {row, row->hook};
        if (!row->foreign && !row->wrapped && !is_annotation(row)) {
            /* The C++ runtime's operators are left alone, since they call malloc. */
            const struct link_map *provider = mw_linker_provider(mw_linker_first(), row->name);
            if (starts_programs(row->name) || provider == mw_linker_first() ||
                !mw_linker_is_early(provider) ||
                (mw_starts_with(row->name, "_Z") && !mw_linker_defined_in(provider, "malloc")))
                continue;
            redirection.real = mw_linker_defined_in(provider, row->name);
        }
        if (redirection.real == (void *)mw_real.malloc)
            redirection.hook = hooks.malloc;
        *redirection_for(row->name) = redirection;
    }
}

struct pass {
    bool is_undoing;
    const struct link_map *link; /* of the next object */
    bool is_skipping;            /* those that are redirected already */
    bool has_unready;
    struct mw_open_object object;
};

static void redirect_import(const struct mw_import *import, void *context)
{
    struct pass *pass = context;
    const struct redirection *redirection = redirection_for(import->name);
    if (!redirection->row)
        return;
    void *value = mw_peek(*import->slot);
    const bool is_unbound =
        import->may_be_lazy && mw_object_has(&pass->object, value) &&
        (import->is_undefined || value != mw_linker_defined_in(pass->link, import->name));
    /* A caller may be between its test for NULL and its call, so that one is never undone. */
    if (is_annotation(redirection->row)) {
        if (!pass->is_undoing && (!value || is_unbound))
            mw_object_replace(&pass->object, import->slot, value, redirection->hook);
        return;
    }
    void *real = redirection->real;
    if (!real) {
        const struct link_map *provider =
            mw_linker_provider_for(pass->link, import->name, !is_unbound);
        real = provider ? mw_linker_defined_in(provider, import->name) : NULL;
    }
    /* A slot that has any other function was bound in a way of its own, which must stay. */
    if (real && (pass->is_undoing ? value == redirection->hook : value == real || is_unbound))
        mw_object_replace(&pass->object, import->slot, value,
                          pass->is_undoing ? real : redirection->hook);
}

/* The loader keeps pointers of its own to the allocator. Its calls tell that objects come and go.
 */
static void *loaders_hook_for(void *value)
{
    return value == (void *)mw_real.calloc ? late_hooks.loaders_calloc
           : value == (void *)mw_real.free ? late_hooks.loaders_free
                                           : NULL;
}

static void *loaders_real_for(void *value)
{
    return value == late_hooks.loaders_calloc ? (void *)mw_real.calloc
           : value == late_hooks.loaders_free ? (void *)mw_real.free
                                              : NULL;
}

/* A GPU runtime looks the driver's functions up once, and keeps them in its static data. */
static struct drivers {
    size_t count;
    uintptr_t lowest;
    uintptr_t highest;
    struct driver_function {
        void *address;
        struct mw_wrapped *wrapped;
    } functions[MOST_DRIVER_FUNCTIONS];
} drivers;

static void list_driver_functions(void)
{
    drivers.count = drivers.highest = 0;
    drivers.lowest = UINTPTR_MAX;
    for (const struct mw_hook *row = __start_mw_hooks; row != __stop_mw_hooks; row++) {
        void *address = row->wrapped && drivers.count < MOST_DRIVER_FUNCTIONS
                            ? mw_linker_next(row->name)
                            : NULL;
        if (!address)
            continue;
        drivers.functions[drivers.count++] = (struct driver_function){address, row->wrapped};
        drivers.lowest = mw_min(drivers.lowest, (uintptr_t)address);
        drivers.highest = mw_max(drivers.highest, (uintptr_t)address);
    }
}

/* These are never undone either. Without a recording they only pass the call on. */
static void *stand_in_for(void *value)
{
    for (size_t i = 0; i < drivers.count; i++)
        if (drivers.functions[i].address == value)
            return mw_wrapped_stand_in(drivers.functions[i].wrapped, value);
    return NULL;
}

static bool is_driver(const struct mw_open_object *object)
{
    for (size_t i = 0; i < drivers.count; i++)
        if (mw_object_has(object, drivers.functions[i].address))
            return true;
    return false;
}

static void redirect_object(struct pass *pass)
{
    struct mw_open_object *object = &pass->object;
    if (mw_object_has(object, (void *)mw_real.loader_start)) {
        mw_object_replace_values(object, 1, UINTPTR_MAX,
                                 pass->is_undoing ? loaders_real_for : loaders_hook_for);
    } else if (!mw_object_has(object, redirections)) {
        mw_linker_visit_imports(pass->link, redirect_import, pass);
        if (drivers.count && !is_driver(object))
            mw_object_replace_values(object, drivers.lowest, drivers.highest, stand_in_for);
    }
}

static int visit_object(struct dl_phdr_info *info, size_t size MW_UNUSED, void *context)
{
    struct pass *pass = context;
    if (!pass->link)
        return true;
    const bool was_skipping = pass->is_skipping;
    if (was_skipping) {
        pass->is_skipping = pass->link != last_redirected;
    } else if (mw_object_open(&pass->object, info)) {
        redirect_object(pass);
        mw_object_close(&pass->object);
    } else {
        pass->has_unready = true;
    }
    if (!pass->has_unready && !was_skipping)
        mw_poke(last_redirected, pass->link);
    pass->link = pass->link->l_next;
    return false;
}

bool mw_redirect_new_objects(void)
{
    if (mw_peek(_r_debug.r_state) == RT_DELETE) /* this thread is unloading one */
        return false;
    if (!last_redirected)
        list_driver_functions();
    struct pass pass = {.link = mw_linker_first(), .is_skipping = last_redirected};
    dl_iterate_phdr(visit_object, &pass);
    drivers.count = 0;
    return !pass.has_unready;
}

bool mw_undo_redirection(void)
{
    if (mw_peek(_r_debug.r_state) == RT_DELETE)
        return false;
    if (last_redirected)
        dl_iterate_phdr(visit_object,
                        &(struct pass){.is_undoing = true, .link = mw_linker_first()});
    mw_poke(last_redirected, NULL);
    return true;
}

const struct link_map *mw_last_redirected(void)
{
    return mw_peek(last_redirected);
}

void mw_redirect_loader_frees(const void *block)
{
    if (block && block == mw_peek(last_redirected))
        mw_poke(last_redirected, ((const struct link_map *)block)->l_prev);
}
