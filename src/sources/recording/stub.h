/* An unfinished recording: a stub at the recording's path, beside a folder of ledgers.
 * Like the ledgers it is working state, and has their version. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "ledger/environment.h"

#define MW_STUB_MAGIC "MWHYSTUB"

/* What the command itself keeps in that folder, so that `pack` has it too. */
#define MW_SUPPRESSIONS_FILE "suppressions"
#define MW_STALL_FILE "stall"
#define MW_UNSEEN_MAIN "main.ledger"   /* never made; it names the readings of an unrecorded main */
#define MW_RESIDENT_SUFFIX ".resident" /* after a ledger's whole name */
#define MW_LOOKS_SUFFIX ".looks"       /* likewise */

/* A process, told apart from later ones with its pid. */
struct mw_lifetime {
    int32_t pid;
    uint64_t birth;
};

struct mw_stub {
    char magic[8];
    uint32_t version;
    int32_t wait_status; /* of the main process, once `end_time` is set */
    uint64_t start_time;
    uint64_t end_time;
    struct mw_lifetime recorder;
    struct mw_lifetime main;
    uint64_t date; /* of `start_time` */
    uint64_t
        is_attached; /* so `wait_status` is not known, and the recording ends with its recorder */
    uint64_t was_replaced; /* the attached process called exec */
    char host[72];
    char rank[MW_RANK_SIZE];
    char boot_id[40];
    char folder[256];   /* the name alone, so that the two can be moved together */
    char command[3072]; /* each word with its terminator */
};

/* Fills in everything but the folder. */
void mw_stub_init(struct mw_stub *stub, int main_pid, char *const *command);

bool mw_is_stub(const struct mw_buffer *contents);
MW_MUST_CHECK struct mw_error *mw_stub_parse(const char *path, const struct mw_buffer *contents,
                                             struct mw_stub *ret);

/* Makes a private folder for the stub that will be at `path`. Returns 0 or an errno value. */
MW_MUST_CHECK int mw_stub_create_folder(struct mw_stub *stub, const char *path);

/* The folder of the stub that is at `path`. */
char *mw_stub_folder(const struct mw_stub *stub, const char *path);

/* Deletes only the kinds of file that memwhy puts there. */
void mw_stub_remove_folder(const struct mw_stub *stub, const char *path);

bool mw_stub_is_of_this_boot(const struct mw_stub *stub);

/* On this machine, since the stub's boot. */
bool mw_stub_sees_alive(const struct mw_stub *stub, struct mw_lifetime process);

/* In another container or on another host, only a lock shows that the recorder lives. It holds
 * until the descriptor is closed, which NFS needs done before the folder is removed. */
int mw_stub_lock(const struct mw_stub *stub, const char *path);
bool mw_stub_runs_elsewhere(const struct mw_stub *stub, const char *path);

bool mw_stub_is_running(const struct mw_stub *stub, const char *path);

/* See mw_proc_birth. */
uint64_t mw_birth_of(int pid);
