/* Which memory the search for leaks starts from, and which it can read at all. */
#pragma once

#include "probe/check/live_blocks.h"
#include "probe/check/threads.h"

enum mw_map_trait { MW_IS_ROOT = 1, MW_IS_FILE = 2, MW_IS_CODE = 4 };

struct mw_memory_map {
    struct mw_areas maps;  /* the readable ones */
    struct mw_areas holes; /* in roots: our own memory, dead stacks, freed blocks */
    int pagemap;
    bool is_complete;
};

typedef void mw_word_visitor(const uintptr_t *first, const uintptr_t *end, void *context);

/* Collect the live blocks first: that takes memory, which must be left out of the roots. */
MW_MUST_CHECK bool mw_memory_map_init(struct mw_memory_map *memory,
                                      const struct mw_stopped_thread *threads);
void mw_memory_map_deinit(struct mw_memory_map *memory);

/* NULL if the address cannot be read. */
const struct mw_area *mw_memory_map_map(const struct mw_memory_map *memory, uintptr_t address);

/* Leaves out what cannot be read, and pages that were never touched. */
void mw_memory_map_visit(const struct mw_memory_map *memory, uintptr_t start, uintptr_t end,
                         mw_word_visitor *visit, void *context);

void mw_memory_map_visit_roots(const struct mw_memory_map *memory,
                               const struct mw_live_blocks *live, mw_word_visitor *visit,
                               void *context);

/* The code at `caller` has mapped memory. If that is the allocator, the memory is no root. */
void mw_check_mapped(uintptr_t start, size_t size, uintptr_t caller);
