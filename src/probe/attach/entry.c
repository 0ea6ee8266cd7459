/* Where `memwhy attach` enters the probe; see ledger/attachment.h. */
#include <pthread.h>

#include "probe/attach/errands.h"
#include "probe/attach/leave.h"
#include "probe/attach/list_lock.h"
#include "probe/attach/redirect.h"
#include "probe/core/desk.h"
#include "probe/core/launch.h"
#include "probe/hooks/foreign.h"
#include "probe/start.h"

MW_EXPORT void memwhy_attach(const char *ledgers);

/* While the loader runs constructors, its list cannot change. */
__attribute__((constructor)) static void probe_loaded(void)
{
    mw_probe_init();
    if (mw_linker_is_late()) {
        mw_poke(mw_gate.stopped, true);
        mw_redirect_init(
            (struct mw_late_hooks){mw_attached_malloc, mw_loaders_calloc, mw_loaders_free});
        mw_watch_for_forks();
        mw_watch_for_exit();
    }
    memwhy_attachment = (struct mw_attachment){
        0,
        !mw_linker_is_late(),
        false,
        (uintptr_t)&mw_gate.stopped,
        (uintptr_t)&mw_gate.image,
        (int64_t)((uintptr_t)&mw_local.mode - (uintptr_t)__builtin_thread_pointer())};
    /* The version publishes the other fields to memwhy. */
    mw_publish(memwhy_attachment.version, MW_LEDGER_VERSION);
}

static void attach(const void *ledgers)
{
    mw_hook_switch(MW_IN_PROBE);
    mw_leave();
    if (ledgers) {
        mw_launch_read(ledgers);
        mw_desk_open();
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
    mw_with_list_locked(attach, ledgers);
}
