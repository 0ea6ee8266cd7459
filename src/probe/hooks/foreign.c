#include "probe/hooks/foreign.h"

#include "probe/start.h"
#include "probe/unwind/modules.h"

/* What a function means to one object. Readers take no lock, so it is emptied and never freed. */
struct mw_binding {
    uintptr_t start;
    uintptr_t size;
    void *function;
    const struct link_map *caller;
    const struct link_map *provider;
    struct mw_binding *next; /* of the same function */
    struct mw_binding *next_of_all;
};

static struct mw_binding *all_bindings;

/* They outlive a recording, and so are not in the probe's memory. Once they are used up, a new
 * caller's function is looked up on each call. */
static struct mw_binding *take_binding(void)
{
    static struct mw_binding bindings[2048];
    static uint64_t used;
    const uint64_t number = __atomic_fetch_add(&used, 1, __ATOMIC_RELAXED);
    return number < mw_countof(bindings) ? &bindings[number] : NULL;
}

/* The swap publishes the binding. */
static void push(struct mw_binding **list, struct mw_binding *binding, struct mw_binding **link)
{
    *link = mw_peek(*list);
    while (!mw_compare_swap(*list, *link, binding))
        ;
}

static struct mw_object object_at(const void *address)
{
    struct mw_object object;
    const uintptr_t page = (uintptr_t)address & -(uintptr_t)MW_SMALLEST_PAGE;
    return mw_modules_find((uintptr_t)address, &object)
               ? object
               : (struct mw_object){.start = page, .end = page + MW_SMALLEST_PAGE};
}

static MW_NOINLINE void *bind_for_caller(struct mw_foreign *function, const void *caller)
{
    enum mw_mode outer;
    const bool has_entered = mw_hook_enter_nested(&outer);
    const struct mw_object object = object_at(caller);
    const struct link_map *provider = mw_modules_provider(function->name, object.link, true);
    void *found = provider ? mw_linker_defined_in(provider, function->name) : NULL;
    struct mw_binding *binding = take_binding();
    if (binding) {
        *binding = (struct mw_binding){object.start, object.end - object.start, found, object.link,
                                       provider};
        push(&all_bindings, binding, &binding->next_of_all);
        push(&function->bindings, binding, &binding->next);
    }
    if (has_entered)
        mw_hook_switch(outer);
    return found;
}

void *mw_foreign_find(struct mw_foreign *function, const void *caller)
{
    for (const struct mw_binding *known = mw_acquire(function->bindings); known;
         known = known->next)
        if ((uintptr_t)caller - known->start < mw_peek(known->size))
            return known->function;
    return bind_for_caller(function, caller);
}

bool mw_foreign_is_near(const char *symbol, const void *caller)
{
    return mw_modules_provider(symbol, object_at(caller).link, false);
}

MW_NOINLINE void mw_foreign_loader_frees(const void *block)
{
    for (struct mw_binding *known = mw_acquire(all_bindings); known; known = known->next_of_all)
        if (known->caller == block || known->provider == block)
            mw_poke(known->size, 0);
}

void mw_foreign_forget_unloaded(void)
{
    for (struct mw_binding *known = mw_acquire(all_bindings); known; known = known->next_of_all)
        if (object_at((void *)known->start).link != known->caller ||
            object_at(known->function).link != known->provider)
            mw_poke(known->size, 0);
}
