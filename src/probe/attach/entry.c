#include "probe/attach/entry.h"

#include <pthread.h>

#include "probe/attach/redirect.h"
#include "probe/core/launch.h"
#include "probe/core/memory.h"
#include "probe/core/store.h"
#include "probe/hooks/foreign.h"
#include "probe/start.h"

struct mw_attachment memwhy_attachment;

/* While the loader runs constructors, its list cannot change. */
__attribute__((constructor)) static void probe_loaded(void)
{
    mw_probe_init();
    if (mw_linker_is_late()) {
        mw_poke(mw_gate.stopped, true);
        mw_redirect_init();
        mw_watch_for_forks();
        mw_watch_for_exit();
    }
    memwhy_attachment =
        (struct mw_attachment){0,
                               !mw_linker_is_late(),
                               false,
                               (uintptr_t)&mw_gate.stopped,
                               (uintptr_t)&mw_gate.image,
                               (int64_t)((uintptr_t)&mw_local.phase - (uintptr_t)pthread_self())};
    mw_publish(memwhy_attachment.version, MW_LEDGER_VERSION);
}

void mw_leave(void)
{
    mw_probe_stop(0);
    if (!mw_undo_redirection())
        return;
    mw_launch.carrier.probe = NULL;
    mw_store_close();
    mw_memory_release_all();
    mw_publish(memwhy_attachment.may_leave, false);
}

static void attach(const void *ledgers)
{
    mw_hook_switch(MW_IN_PROBE);
    mw_leave();
    if (ledgers) {
        mw_launch_read(ledgers);
        mw_start_image(true);
    }
    if (mw_gate.image) {
        mw_poke(mw_gate.stopped, false);
        mw_foreign_forget_unloaded();
        mw_redirect_new_objects();
    }
    mw_hook_leave();
}

void memwhy_attach(const char *ledgers)
{
    mw_with_loader_locked(attach, ledgers);
}
