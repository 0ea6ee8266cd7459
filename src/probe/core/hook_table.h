/* The table of hooked functions: one row for each function that the probe exports in place of
 * another. A row is written beside its hook, and the linker gathers all rows into one section. So
 * each build of the probe lists exactly the hooks that it contains. */
#pragma once

#include "arch/arch.h"
#include "probe/core/linker.h"

/* At most one of the last three fields says where the real function is kept. A hook that is built
 * on another, as execv is on execve, has none. */
struct mw_hook {
    const char *name;
    void *hook;  /* ours, even if the loader binds the name to another object's function */
    void **real; /* filled in by mw_probe_init with what the name would mean without the probe */
    struct mw_foreign *foreign; /* looked up for each caller; see hooks/foreign.h */
    struct mw_wrapped *wrapped; /* likewise, and dlsym hands out wrappers; see hooks/driver.h */
};

MW_FROM_LINKER const struct mw_hook __start_mw_hooks[], __stop_mw_hooks[];

#define MW_UNBRACKET(...) __VA_ARGS__

/* The row for `function`, which this file defines and exports as `symbol`. The explicit alignment
 * keeps the compiler from padding the rows. */
#define MW_HOOK_ROW(function, symbol, ...)                                                         \
    static __typeof__(function) hook_##function __attribute__((alias(symbol)));                    \
    static const struct mw_hook row_##function                                                     \
        __attribute__((used, section("mw_hooks"), aligned(8))) = {symbol, hook_##function,         \
                                                                  __VA_ARGS__}

/* The usual row. It also defines real_NAME, which is valid after mw_probe_init. */
#define MW_HOOK(name)                                                                              \
    static __typeof__(name) *real_##name;                                                          \
    MW_HOOK_ROW(name, #name, .real = (void **)&real_##name)

/* A whole hook, for a function of two arguments that must see its own caller. `route` gets them and
 * the return address, and returns the function to jump to. It also defines real_NAME. */
#define MW_JUMPING_HOOK(name, route)                                                               \
    __asm__(".pushsection .text\n"                                                                 \
            ".balign 16\n"                                                                         \
            ".globl " #name ", mw_jumping_" #name "\n"                                             \
            ".hidden mw_jumping_" #name "\n"                                                       \
            ".type " #name ", STT_FUNC\n" #name ":\n"                                              \
            "mw_jumping_" #name ":\n"                                                              \
            ".cfi_startproc\n" MW_TRAMPOLINE(route) ".cfi_endproc\n"                               \
                                                    ".size " #name ", . - " #name "\n"             \
                                                    ".popsection");                                \
    __attribute__((visibility("hidden"))) __typeof__(name) mw_jumping_##name;                      \
    static __typeof__(name) *real_##name;                                                          \
    static const struct mw_hook row_##name                                                         \
        __attribute__((used, section("mw_hooks"), aligned(8))) = {#name, mw_jumping_##name,        \
                                                                  .real = (void **)&real_##name}
