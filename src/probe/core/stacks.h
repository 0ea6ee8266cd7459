/* Finds the site for the stack that a hook was called on. A known stack is found by its hash. */
#pragma once

#include "arch/arch.h"
#include "probe/core/askers.h"
#include "probe/core/domain.h"
#include "probe/core/index.h"
#include "probe/core/phases.h"

/* From a key to one of these. A known stack costs one lookup here, and no lock. */
extern struct mw_index mw_site_index;

union mw_known_stack {
    uint64_t value;
    struct {
        uint32_t site_plus_one;
        struct mw_stack_role role;
    };
};

MW_INLINE uint64_t mw_site_key(uint64_t stack_hash, uint64_t domain_salt)
{
    uint64_t hash = stack_hash + domain_salt;
    return hash << 32 | hash >> 32 | 1; /* the high half is the better mixed */
}

MW_MUST_CHECK bool mw_stacks_reset(void);

/* Never fails: a stack that finds no room is charged to the domain's unnamed site. */
uint32_t mw_site_of_caller(const struct mw_domain *domain, struct mw_origin origin);

uint32_t mw_site_for_key(const struct mw_domain *domain, struct mw_origin origin, uint64_t key,
                         size_t size);

/* The same, for a key that the thread's walker has just given, or 0. The stack of a small block
 * may be abridged. */
MW_INLINE uint32_t mw_site_in(const struct mw_domain *domain, struct mw_origin origin, uint64_t key,
                              size_t size)
{
    const union mw_known_stack known = {mw_likely(key) ? mw_index_get(&mw_site_index, key) : 0};
    return mw_site_in_phase(domain, mw_likely(known.value && !mw_role_matters(known.role))
                                        ? known.site_plus_one - 1
                                        : mw_site_for_key(domain, origin, key, size));
}
