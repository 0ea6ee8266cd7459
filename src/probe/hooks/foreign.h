/* Finds the real functions of libraries that may be loaded late: drivers and frameworks. Python
 * loads each extension's libraries privately, so there may be several copies, and RTLD_NEXT finds
 * none of them. Each caller gets the copy that it would have been bound to. */
#pragma once

#include "probe/core/hook_table.h"

struct mw_foreign {
    const char *name;
    struct mw_binding *bindings;
};

/* The function as the code at `caller` would find it without the probe, or NULL. */
void *mw_foreign_find(struct mw_foreign *function, const void *caller);

/* The same, for the function of this symbol. */
#define mw_foreign(symbol, caller)                                                                 \
    ({                                                                                             \
        static struct mw_foreign mw_function = {symbol};                                           \
        mw_foreign_find(&mw_function, caller);                                                     \
    })

/* Declares a hook on such a function, adds its row, and opens its definition. The body gets the
 * real function from mw_foreign_find(&NAME_foreign, caller). */
#define MW_FOREIGN_HOOK(type, name, parameters, symbol)                                            \
    MW_EXPORT type name parameters __asm__(symbol);                                                \
    static struct mw_foreign name##_foreign = {symbol};                                            \
    MW_HOOK_ROW(name, symbol, .foreign = &name##_foreign);                                         \
    type name parameters

/* Whether the object at `caller`, or a library that it needs, defines the symbol. */
bool mw_foreign_is_near(const char *symbol, const void *caller);

/* The loader frees this block, which may be its record of an object that it has unloaded. */
void mw_foreign_loader_frees(const void *block);

/* For when the loader's frees have gone unseen for a while. */
void mw_foreign_forget_unloaded(void);
