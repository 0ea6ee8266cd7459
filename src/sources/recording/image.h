/* An image is one program in one process, and has one ledger. This translates that ledger's ids and
 * times into those of the evidence. */
#pragma once

#include "model/evidence.h"
#include "sources/recording/ledgers.h"
#include "sources/recording/suppressions.h"

struct mw_image_reader {
    struct mw_evidence *evidence;
    struct mw_symbolizer *symbolizer;
    uint64_t run_start;
    bool is_same_boot; /* the machine has not restarted since the run */
    mw_suppressions *suppressions;
};

struct mw_image {
    const struct mw_image_reader *reader;
    struct mw_stacks *stacks;
    struct mw_ledger ledger;
    struct mw_process *process;
    struct mw_binary **binaries; /* by module; NULL until needed */
    mw_frame_id *frames;
    mw_stack *stack_of_node; /* 0 until needed */
    size_t node_count;
    mw_stack unnamed;
};

void mw_image_init(struct mw_image *image, const struct mw_image_reader *reader, const char *path,
                   struct mw_process *process);
void mw_image_deinit(struct mw_image *image);

/* These two give NULL if there is no such site. */
struct mw_ledger_site *mw_image_site(const struct mw_image *image, size_t id);
const struct mw_ledger_life *mw_image_life(const struct mw_image *image, size_t id);
mw_stack mw_image_stack(const struct mw_image *image, size_t id);

/* From the ledger's clock to the run's. The process is taken to have lived until then. */
uint64_t mw_image_time(struct mw_image *image, uint64_t time);
void mw_image_read_series(struct mw_image *image, const struct mw_series *series, mw_timeline *ret);
