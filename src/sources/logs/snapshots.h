/* Builds a heap domain from Massif's snapshots, for both massif.out and ms_print. Each snapshot
 * becomes a tick. Some have a call tree, which gives the sites. */
#pragma once

#include "sources/logs/reader.h"

enum { MW_DEEPEST_NODE = 256 };

struct mw_snapshot_node {
    size_t depth; /* the root has 0 */
    uint64_t bytes;
    mw_frame_id frame; /* 0 for the root, and for places below the threshold */
};

typedef MW_VEC(struct mw_share) mw_shares;

struct mw_snapshots {
    struct mw_process *process;
    struct mw_stacks *stacks;
    mw_timeline ticks;
    MW_VEC(struct mw_snapshot_node) tree; /* of the latest snapshot, in pre-order */

    /* The sites of the largest snapshot that has a tree, and of the latest. */
    struct mw_detail {
        mw_shares sites;
        uint64_t total;
    } details[MW_MOMENT_COUNT];
};

/* Starts an event unless one is open. Returns false if the log has too many. */
bool mw_snapshots_open(struct mw_snapshots *snapshots, struct mw_stream *stream);

/* `unit` is Massif's: i, ms or B. Set it before adding snapshots. */
void mw_snapshots_set_unit(struct mw_snapshots *snapshots, struct mw_slice unit);
void mw_snapshots_add(struct mw_snapshots *snapshots, uint64_t time, uint64_t total);

/* `text` is what follows the node's size. */
void mw_snapshots_add_node(struct mw_snapshots *snapshots, size_t depth, uint64_t bytes,
                           const char *text);

/* Gives the process its domain and empties `snapshots`. `graph_ticks` may be empty. */
void mw_snapshots_close(struct mw_snapshots *snapshots, const mw_timeline *graph_ticks);
