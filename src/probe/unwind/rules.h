/* The cache of unwind rules: what the rows of cfi.h come to for each return address seen.
 *
 * A frame's top is its highest word, and its slot is the word with its return address. Without a
 * link register they are the same; with one, the slot lies at some depth below the top.
 *
 * Nearly every frame of compiled code has one of two shapes. Its top lies a fixed distance above
 * its callee's top or above the frame pointer, and the frame pointer is untouched or saved a fixed
 * distance below the slot. Such a rule fits in a word with the frame's id:
 *
 *     63                          32 31      28 27         0
 *     | distance | depth | saved FP |   kind   | frame id  |
 */
#pragma once

#include "probe/core/index.h"
#include "probe/unwind/cfi.h"

enum mw_rule_kind {
    MW_RULE_UNKNOWN,
    MW_RULE_FROM_SP, /* distance: from the callee's top to the frame's */
    MW_RULE_FROM_FP, /* distance: from where the frame pointer points to the frame's top */
    MW_RULE_OUTERMOST,
    MW_RULE_BY_ROW, /* any other shape */
    MW_RULE_NO_CFI,
};

typedef uint64_t mw_rule;

/* So a rule describes a frame of up to 16 MiB without a link register, and 128 KiB with one. */
enum {
    MW_SAVED_FP_BITS = MW_HAS_LINK_REGISTER ? 4 : 8,
    MW_DEPTH_BITS = MW_HAS_LINK_REGISTER ? 14 : 0,
    MW_DISTANCE_BITS = 32 - MW_DEPTH_BITS - MW_SAVED_FP_BITS,
    MW_DISTANCE_UNIT = MW_HAS_LINK_REGISTER ? sizeof(uintptr_t) : 1,
};

MW_INLINE uint32_t mw_rule_frame(mw_rule rule)
{
    return rule & 0x0fffffff;
}

MW_INLINE enum mw_rule_kind mw_rule_kind(mw_rule rule)
{
    return (uint32_t)rule >> 28;
}

/* In words below the slot, or 0 if the frame pointer is untouched. */
MW_INLINE uintptr_t mw_rule_saved_fp(mw_rule rule)
{
    return rule >> 32 & (MW_BIT(MW_SAVED_FP_BITS) - 1);
}

/* In words. */
MW_INLINE uint32_t mw_rule_depth(mw_rule rule)
{
    return (uint32_t)(rule >> (32 + MW_SAVED_FP_BITS) & (MW_BIT(MW_DEPTH_BITS) - 1));
}

/* In bytes. */
MW_INLINE uintptr_t mw_rule_distance(mw_rule rule)
{
    return (rule >> (64 - MW_DISTANCE_BITS)) * MW_DISTANCE_UNIT;
}

struct mw_rules {
    _Alignas(64) struct mw_index by_return_address;
    uint32_t unloads; /* a remembered stack is void once this has changed */
};

extern struct mw_rules mw_rules;

MW_MUST_CHECK bool mw_rules_reset(void);

/* For a return address that is not in the cache. */
mw_rule mw_rule_decode(uintptr_t return_address);

MW_INLINE mw_rule mw_rule_for(uintptr_t return_address)
{
    return mw_index_get(&mw_rules.by_return_address, return_address)
               ?: mw_rule_decode(return_address);
}

/* The whole row, cached as well, or NULL. */
const struct mw_row *mw_rule_row(uintptr_t return_address);

/* Call it when the loader frees a block. To unload an object it unmaps it and frees its link_map,
 * so this sees every unloading, libc's own too, with no hook on dlclose. */
void mw_rules_loader_frees(const void *block);
