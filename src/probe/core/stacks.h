/* Finds the site for the stack that a hook was called on. A known stack is found by its hash. */
#pragma once

#include "probe/arch/arch.h"
#include "probe/core/domain.h"
#include "probe/core/index.h"

/* From a key to a site's id + 1. A known stack costs one lookup here, and no lock. */
extern struct mw_index mw_site_index;

MW_INLINE uint64_t mw_site_key(uint64_t stack_hash, uint64_t domain_salt)
{
    uint64_t hash = stack_hash + domain_salt;
    return hash << 32 | hash >> 32 | 1; /* the high half is the better mixed */
}

MW_MUST_CHECK bool mw_stacks_reset(void);

/* Never fails: a stack that finds no room is charged to the domain's unnamed site. */
uint32_t mw_site_of_caller(const struct mw_domain *domain, const struct mw_origin *origin);

/* The same, for a key that the thread's walker has just given. */
uint32_t mw_site_for_key(const struct mw_domain *domain, const struct mw_origin *origin,
                         uint64_t key);
