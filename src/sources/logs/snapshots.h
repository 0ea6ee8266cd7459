/* Massif's snapshots, from its own file or from ms_print's tables, on their way to a domain. */
#pragma once

#include "sources/logs/reader.h"

enum { MW_DEEPEST_NODE = 256 };

struct mw_snapshot_node {
    size_t depth; /* the root has 0 */
    uint64_t bytes;
    mw_frame_id frame; /* 0 for the root, and for places below the threshold */
};

typedef MW_VEC(struct mw_site) mw_sites;

struct mw_snapshots {
    struct mw_process *process;
    mw_timeline ticks;
    MW_VEC(struct mw_snapshot_node) tree; /* of the last sample, in pre-order */

    /* Of the largest snapshot with a tree, and of the last one. */
    struct mw_detail {
        mw_sites sites;
        uint64_t total;
        size_t tick;
    } details[MW_MOMENT_COUNT];
};

/* Returns false if the log has had too many events. */
bool mw_snapshots_open(struct mw_snapshots *snapshots, struct mw_stream *stream,
                       const char *format);

/* `unit` is Massif's: i, ms or B. It must come before the samples. */
void mw_snapshots_set_unit(struct mw_snapshots *snapshots, struct mw_slice unit);
void mw_snapshots_add(struct mw_snapshots *snapshots, struct mw_stacks *stacks, uint64_t time,
                      uint64_t total);

/* `text` is what follows the node's size. */
void mw_snapshots_add_node(struct mw_snapshots *snapshots, struct mw_stacks *stacks, size_t depth,
                           uint64_t bytes, const char *text);

/* Gives the process its domain, and leaves `snapshots` empty. `outline`, which may be empty, is a
 * coarser timeline of the whole run. */
void mw_snapshots_close(struct mw_snapshots *snapshots, struct mw_stacks *stacks,
                        const mw_timeline *outline);
