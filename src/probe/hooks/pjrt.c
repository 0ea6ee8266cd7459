/* XLA's plugins. A client looks up GetPjrtApi, and gets from us a copy of the plugin's table in
 * which the functions that make and end buffers are ours. */
#include <string.h>

#include "probe/devices/xla.h"
#include "probe/hooks/driver.h"

enum { MOST_PLUGINS = 4, LARGEST_TABLE = 4096 };

/* Clients keep these for good, so they outlive a recording. */
static struct plugin {
    const struct mw_pjrt_table *real;
    bool is_ready;
    _Alignas(8) char copy[LARGEST_TABLE];
} plugins[MOST_PLUGINS];

/* X(name, what to do before the call, and after a success, the device if it fails), with `args`. */
/* clang-format off */
#define WRAPPED(X, number) \
    X(number, Client_BufferFromHostBuffer, , mw_xla_buffer_made(&call, args->buffer), args->device) \
    X(number, Buffer_CopyToDevice, , mw_xla_buffer_made(&call, args->dst_buffer), args->dst_device) \
    X(number, Buffer_CopyToMemory, , mw_xla_buffer_made(&call, args->dst_buffer), NULL) \
    X(number, AsyncHostToDeviceTransferManager_RetrieveBuffer, , \
      mw_xla_buffer_made(&call, args->buffer_out), NULL) \
    X(number, LoadedExecutable_Execute, , mw_xla_executed(&call, args), args->execute_device) \
    X(number, LoadedExecutable_Destroy, mw_xla_executable_ends(args->executable), , NULL) \
    X(number, Buffer_Destroy, mw_xla_buffer_ends(args->buffer), , NULL) \
    X(number, Buffer_Delete, mw_xla_buffer_ends(args->buffer), , NULL)

/* A client older than the fields that we read has a smaller struct. */
#define DEFINE(number, name, before, after, device) \
    static void *name##_##number(void *arguments) \
    { \
        const struct mw_xla_call call = {plugins[number].real, MW_ORIGIN}; \
        const struct mw_pjrt_##name *args = arguments; \
        if (args->struct_size < MW_PJRT_SIZE_##name) \
            return call.plugin->functions[MW_PJRT_##name](arguments); \
        before; /* NOLINT(bugprone-macro-parentheses) */ \
        void *error = call.plugin->functions[MW_PJRT_##name](arguments); \
        if (error) \
            mw_xla_failed(&call, error, device); \
        else { \
            after; /* NOLINT(bugprone-macro-parentheses) */ \
        } \
        return error; \
    }

#define AS_ROW(number, name, ...) {number, MW_PJRT_##name, name##_##number},
#define FOR_EACH_PLUGIN(X) WRAPPED(X, 0) WRAPPED(X, 1) WRAPPED(X, 2) WRAPPED(X, 3)
/* clang-format on */

FOR_EACH_PLUGIN(DEFINE)

static const struct wrapper {
    size_t plugin;
    size_t place;
    mw_pjrt_function *function;
} wrappers[] = {FOR_EACH_PLUGIN(AS_ROW)};

static void make_copy(struct plugin *plugin)
{
    struct mw_pjrt_table *copy = memcpy(plugin->copy, plugin->real, plugin->real->size);
    for (const struct wrapper *row = wrappers; row < wrappers + mw_countof(wrappers); row++)
        if (&plugins[row->plugin] == plugin && copy->functions[row->place])
            copy->functions[row->place] = row->function;
    /* Publishes the copy to a thread that lost the race to make it. */
    mw_publish(plugin->is_ready, true);
}

/* NULL if the table is not understood, or if there are too many. */
static const void *copy_of(const struct mw_pjrt_table *real)
{
    if (real->size < sizeof *real || real->size > LARGEST_TABLE || real->major != MW_PJRT_MAJOR)
        return NULL;
    for (struct plugin *plugin = plugins; plugin < plugins + MOST_PLUGINS; plugin++) {
        const struct mw_pjrt_table *known = NULL;
        if (mw_compare_swap(plugin->real, known, real))
            make_copy(plugin);
        if (plugin->real == real && mw_acquire(plugin->is_ready))
            return plugin->copy;
    }
    return NULL;
}

/* It has no parameter, but the macro needs one. */
MW_WRAP(const void *, GetPjrtApi, (void *unused), (unused))
{
    const struct mw_pjrt_table *real =
        call->real ? ((__typeof__(GetPjrtApi) *)call->real)(unused) : NULL;
    if (!real || !mw_hook_enter())
        return real;
    const void *copy = copy_of(real);
    if (!copy)
        mw_note_trouble(MW_TROUBLE_UNKNOWN_PLUGIN);
    mw_hook_leave();
    return copy ?: real;
}
