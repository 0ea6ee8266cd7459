#include "sources/recording/warmup.h"

#include <pthread.h>
#include <semaphore.h>

#include "base/clock.h"
#include "sources/recording/ledgers.h"

/* The program may be close to a memory limit that it shares with us, so of a large file only
 * the symbols are read. After a few seconds the work that is left no longer matters beside the run.
 */
enum { MOST_FILES = 32, ROUNDS = 13 };
#define LARGEST_FILE (8 * MW_MIB)

struct mw_warmup {
    const char *folder;
    struct mw_symbolizer *symbolizer;
    pthread_t thread;
    sem_t stop_signal;
    bool stopping;
    const struct mw_binary *prepared[MOST_FILES];
    size_t prepared_count;
};

static bool wants_more(const struct mw_warmup *warmup)
{
    return warmup->prepared_count < MOST_FILES && !mw_peek(warmup->stopping);
}

static void prepare_module(struct mw_warmup *warmup, const struct mw_ledger_module *module)
{
    const struct mw_file_identity identity = mw_module_identity(module);
    struct mw_binary *binary = mw_symbolizer_open(warmup->symbolizer, &identity);
    for (size_t i = 0; i < warmup->prepared_count; i++)
        if (warmup->prepared[i] == binary)
            return;
    warmup->prepared[warmup->prepared_count++] = binary;
    mw_binary_prepare(binary, LARGEST_FILE);
}

static void prepare_ledger(const char *path, void *context)
{
    struct mw_warmup *warmup = context;
    if (!wants_more(warmup))
        return;
    struct mw_ledger ledger;
    mw_ledger_init(&ledger, path, 1 << MW_SECTION_MODULE);
    mw_vec_each (module, &ledger.modules)
        if (wants_more(warmup) && !mw_module_is_probe(*module))
            prepare_module(warmup, *module);
    mw_ledger_deinit(&ledger);
}

static void *warm_up(void *context)
{
    struct mw_warmup *warmup = context;
    for (int round = 0; round < ROUNDS && wants_more(warmup); round++) {
        uint64_t time = mw_clock_read(CLOCK_REALTIME) + (MW_MILLISECOND << round);
        const struct timespec until = mw_timespec(time);
        sem_timedwait(&warmup->stop_signal, &until);
        (void)!mw_ledgers_visit(warmup->folder, prepare_ledger, warmup);
    }
    return NULL;
}

struct mw_warmup *mw_warmup_create(const char *folder, struct mw_symbolizer *symbolizer)
{
    struct mw_warmup *warmup = mw_zalloc(1, sizeof *warmup);
    warmup->folder = folder;
    warmup->symbolizer = symbolizer;
    sem_init(&warmup->stop_signal, 0, 0);
    if (pthread_create(&warmup->thread, NULL, warm_up, warmup) == 0)
        return warmup;
    free(warmup);
    return NULL;
}

void mw_warmup_destroy(struct mw_warmup *warmup)
{
    if (!warmup)
        return;
    mw_poke(warmup->stopping, true);
    sem_post(&warmup->stop_signal);
    pthread_join(warmup->thread, NULL);
    mw_symbolizer_forget_changed(warmup->symbolizer);
    sem_destroy(&warmup->stop_signal);
    free(warmup);
}
