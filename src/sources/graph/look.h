/* Looks at the keepers of a running process, from outside. Nothing in its memory is trusted. */
#pragma once

#include "base/error.h"
#include "model/evidence.h"
#include "sources/graph/baseline.h"
#include "sources/process/core_file.h"
#include "sources/recording/follower.h"
#include "symbols/symbolizer.h"

/* What lasts from one look to the next: the open binaries, and the strings that have been read. */
struct mw_looker {
    struct mw_evidence scratch;
    struct mw_symbolizer *symbolizer;
    bool is_spent; /* memory ran out in a look, perhaps inside a library, so there are no more */
};

void mw_looker_init(struct mw_looker *looker, const char *const *debug_folders);
void mw_looker_deinit(struct mw_looker *looker);

struct mw_look_request {
    uint32_t pid;
    struct mw_follower *follower; /* NULL if the process is not recorded */
    struct mw_stacks *texts;      /* for the strings of the result */

    /* Called once the process runs again, long before the result is ready. May be NULL. */
    void (*on_release)(void *context);
    void *context;

    uint64_t most_blocks; /* the look is given up if the process has more; 0 for no limit */
    bool has_more_blocks; /* set by the look */

    /* For a process that is not recorded. Each may be NULL. */
    const struct mw_baseline *baseline;
    void (*on_result)(const struct mw_scan *scan, const struct mw_paths *paths, void *context);
};

/* Fills in `ret`, except for its time. If the process has ended or has too many blocks, `ret` has
 * none. */
MW_MUST_CHECK struct mw_error *mw_look_at(struct mw_looker *looker, struct mw_look_request *request,
                                          struct mw_look *ret);

/* The same for a core dump, whose strings must be the looker's. */
MW_MUST_CHECK struct mw_error *
mw_look_at_core(struct mw_core *core, struct mw_look_request *request, struct mw_look *ret);
