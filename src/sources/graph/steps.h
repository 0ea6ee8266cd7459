/* A path from a root, with what the symbols and the debug data say of each step. */
#pragma once

#include "sources/graph/paths.h"

enum { MW_LONGEST_PATH = 200 };

struct mw_step {
    uint32_t node;
    enum mw_via via;
    uint32_t value;    /* of its edge */
    const char *label; /* the name or key that leads here; these two may be NULL */
    const char *type;
    struct mw_member member; /* of the step before, if `via` is MW_VIA_OFFSET */
    Dwarf_Die layout;
    uint64_t layout_offset; /* in the block */
};

/* The first step is the root. */
struct mw_path {
    MW_VEC(struct mw_step) steps;
    struct mw_root root; /* with its name, scope and file, as far as they are known */
    uint32_t line;       /* of its declaration, or 0 */
};

/* Remembers what has been looked up in the debug data. */
struct mw_path_finder {
    const struct mw_scan *scan;
    const struct mw_paths *paths;
    struct mw_address_map layout_ids;
    MW_VEC(Dwarf_Die) layouts;
};

void mw_path_finder_deinit(struct mw_path_finder *finder);

/* The root of a node, named from the symbols alone. `offset` is that of a pointer in it. */
struct mw_root mw_named_root(const struct mw_scan *scan, uint32_t node, uint64_t offset);

/* Overwrites `ret` with the steps to a block. Past MW_LONGEST_PATH, it has only the last few. */
void mw_path_to(struct mw_path_finder *finder, uint32_t block, struct mw_path *ret);

/* The step along one of the edges of `from`. */
struct mw_step mw_step_along(struct mw_path_finder *finder, const struct mw_step *from,
                             const struct mw_edge *edge);

static inline void mw_path_deinit(struct mw_path *path)
{
    mw_vec_deinit(&path->steps);
}

#define mw_autopath __attribute__((cleanup(mw_path_deinit))) struct mw_path
