/* Which memory the search for leaks starts from, and which it can read at all. */
#pragma once

#include "probe/check/census.h"
#include "probe/check/threads.h"

enum mw_map_trait { MW_IS_ROOT = 1, MW_IS_FILE = 2, MW_IS_CODE = 4 };

struct mw_atlas {
    struct mw_spans maps;  /* the readable ones, with their traits as `site` */
    struct mw_spans holes; /* in roots: our own memory, dead stacks, freed blocks */
    int pagemap;
    bool is_whole;
};

typedef void mw_word_visitor(const uintptr_t *first, const uintptr_t *end, void *context);

/* Take the census first: it needs memory, which must become a hole. */
MW_MUST_CHECK bool mw_atlas_init(struct mw_atlas *atlas, const struct mw_stopped_thread *threads);
void mw_atlas_deinit(struct mw_atlas *atlas);

/* NULL if the address cannot be read. */
const struct mw_span *mw_atlas_map(const struct mw_atlas *atlas, uintptr_t address);

/* Leaves out what cannot be read, and pages that were never touched. */
void mw_atlas_visit(const struct mw_atlas *atlas, uintptr_t start, uintptr_t end,
                    mw_word_visitor *visit, void *context);

void mw_atlas_visit_roots(const struct mw_atlas *atlas, const struct mw_census *census,
                          mw_word_visitor *visit, void *context);
