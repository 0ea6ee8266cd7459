/* Records the buffers of XLA's plugins, as the domains `xla:N`. These run in the program's mode,
 * since they call the plugin, and enter the probe only to count. */
#pragma once

#include "arch/arch.h"
#include "probe/devices/pjrt_api.h"

/* One call of a plugin. */
struct mw_xla_call {
    const struct mw_pjrt_table *plugin;
    struct mw_origin origin;
};

void mw_xla_buffer_made(const struct mw_xla_call *call, void *buffer);
void mw_xla_buffer_ends(const void *buffer);

void mw_xla_executed(const struct mw_xla_call *call,
                     const struct mw_pjrt_LoadedExecutable_Execute *execution);
void mw_xla_executable_ends(const void *executable);

/* Records a failure if the error is for want of memory. `device` may be NULL. */
void mw_xla_failed(const struct mw_xla_call *call, void *error, void *device);
