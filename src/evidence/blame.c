#include "evidence/blame.h"

#include "base/text.h"
#include "evidence/names.h"

/* A stripped library has this many unnamed helpers below its exported allocator, at most. */
enum { UNNAMED_HELPERS = 3 };

/* The patterns for functions see the short name. */
/* clang-format off */
static const char *const allocator_functions[] = {
    "operator new*", "*::operator new*", "*[aA]lloc", "*[aA]lloc[0-9]", "*[aA]lloc_n", "*memalign",
    "*::allocate", "*_alloc_zeroed", "*strdup", "*strndup", "*memdup", "__rust_*", "__rdl_*",
    "__rustc::*", "x[mc]alloc*", "xrealloc*", NULL,
};

/* In the user's own code such a name more likely says what the function is for. */
static const char *const library_allocator_functions[] = {
    "*[mM]alloc*", "*[cC]alloc*", "*[rR]ealloc*", "*lloc[aA]ligned*", "*aligned_alloc*",
    "*llocate", "*llocateRaw", "*alloc_cpu", "_obstack_*", NULL,
};

static const char *const runtime_functions[] = {
    "std::*", "__gnu_cxx::*", "__cxxabiv1::*", "alloc::*", "core::*", "hashbrown::*", "_start",
    "__libc_start*", "start_thread", "clone", "clone3", "__clone*", "(below main)", NULL,
};

static const char *const runtime_files[] = {
    "/rustc/*", "/rust/deps/*", "*/rustlib/src/*", "*/include/c++/*", "/usr/include/*/bits/*",
    "/usr/include/stdlib.h", "/usr/include/stdio.h", NULL,
};

static const char *const runtime_modules[] = {
    "libc.so*", "libc-2.*", "ld-linux*", "ld-2.*", "libpthread[.-]*", "libdl[.-]*", "libstdc++*",
    "libc++*", "libgcc_s*", "libgfortran*", "libstd-*", NULL,
};

static const char *const allocator_modules[] = {
    "libjemalloc*", "libtcmalloc*", "libmimalloc*", "libtbbmalloc*", "lib[al]san.so*",
    "libclang_rt.*", "vgpreload_*", NULL,
};

static const char *const installed_paths[] = {
    "/lib/*", "/lib64/*", "/usr/lib/*", "/usr/lib64/*", "/usr/include/*", "/usr/local/include/*",
    "/usr/local/cuda*", "*/site-packages/*", "*/dist-packages/*", "*/lib/python[23]*",
    "*/.cargo/registry/*", "*/.cargo/git/*", "*/conda/*", "*/miniconda*", "*/anaconda*", NULL,
};
/* clang-format on */

void mw_blame_init(struct mw_blame *blame, const struct mw_stacks *stacks,
                   const char *const *allocators)
{
    *blame = (struct mw_blame){stacks, allocators, mw_zalloc(stacks->frames.count, 1)};
}

void mw_blame_deinit(struct mw_blame *blame)
{
    free(blame->classes);
}

static bool named_by_user(const struct mw_blame *blame, const char *full, const char *name)
{
    for (const char *const *pattern = blame->allocators; pattern && *pattern; pattern++)
        if (mw_equal(*pattern, full) || mw_equal(*pattern, name))
            return true; /* "operator new[]" does not match itself as a pattern */
    return mw_matches_any(full, blame->allocators) || mw_matches_any(name, blame->allocators);
}

static enum mw_frame_class classify(const struct mw_blame *blame, const struct mw_frame *frame)
{
    if (frame->role != MW_ROLE_CODE)
        return frame->role == MW_ROLE_HOOK ? MW_CLASS_ALLOCATOR : MW_CLASS_LIBRARY;
    mw_autobuffer short_name = {0};
    if (frame->function)
        mw_add_short_name(&short_name, frame->function);
    const char *name = short_name.bytes;
    const char *module = frame->module ? mw_basename(frame->module) : NULL;
    bool installed = mw_matches_any(frame->module, installed_paths) ||
                     mw_matches_any(frame->file, installed_paths);

    if (named_by_user(blame, frame->function, name) || mw_matches_any(name, allocator_functions) ||
        mw_matches_any(module, allocator_modules) ||
        (installed && mw_matches_any(name, library_allocator_functions)))
        return MW_CLASS_ALLOCATOR;
    if (mw_matches_any(name, runtime_functions) || mw_matches_any(frame->file, runtime_files) ||
        mw_matches_any(module, runtime_modules))
        return MW_CLASS_RUNTIME;
    return installed || !frame->line ? MW_CLASS_LIBRARY : MW_CLASS_USER;
}

enum mw_frame_class mw_blame_class(const struct mw_blame *blame, mw_frame_id frame)
{
    if (!blame->classes[frame])
        blame->classes[frame] = (uint8_t)classify(blame, mw_frame_at(blame->stacks, frame));
    return blame->classes[frame];
}

/* Whatever a function calls is part of it, if the user has named it an allocator. */
static size_t past_named_allocators(const struct mw_blame *blame, const mw_frame_id *frames,
                                    size_t count)
{
    for (size_t at = blame->allocators ? count - 1 : 0; at-- > 0;) {
        const char *function = mw_frame_at(blame->stacks, frames[at])->function;
        if (!function || mw_blame_class(blame, frames[at]) != MW_CLASS_ALLOCATOR)
            continue;
        mw_autobuffer name = {0};
        mw_add_short_name(&name, function);
        if (named_by_user(blame, function, name.bytes))
            return at + 1;
    }
    return 0;
}

static size_t count_unnamed_helpers(const struct mw_blame *blame, const mw_frame_id *frames,
                                    size_t count)
{
    const char *module = mw_frame_at(blame->stacks, frames[0])->module;
    for (size_t at = 0; at < count && at <= UNNAMED_HELPERS; at++) {
        const struct mw_frame *frame = mw_frame_at(blame->stacks, frames[at]);
        if (frame->module != module)
            break;
        if (frame->function)
            return mw_blame_class(blame, frames[at]) == MW_CLASS_ALLOCATOR ? at : 0;
    }
    return 0;
}

size_t mw_blame_past_plumbing(const struct mw_blame *blame, const mw_frame_id *frames, size_t count)
{
    const size_t first = past_named_allocators(blame, frames, count);
    size_t first_runtime = count;
    for (size_t at = first; at < count; at++) {
        at += count_unnamed_helpers(blame, frames + at, count - at);
        enum mw_frame_class class = mw_blame_class(blame, frames[at]);
        if (class > MW_CLASS_RUNTIME)
            return at;
        if (class == MW_CLASS_RUNTIME)
            first_runtime = mw_min(first_runtime, at);
    }
    return first_runtime < count ? first_runtime : first; /* the runtime's own memory */
}

size_t mw_blame_owner(const struct mw_blame *blame, const mw_frame_id *frames, size_t count)
{
    size_t first = mw_blame_past_plumbing(blame, frames, count);
    for (size_t at = first; at < count; at++)
        if (mw_blame_class(blame, frames[at]) == MW_CLASS_USER)
            return at;
    return first;
}

size_t mw_blame_without_startup(const struct mw_blame *blame, const mw_frame_id *frames,
                                size_t count)
{
    for (size_t at = 0; at < count; at++)
        if (mw_equal(mw_frame_at(blame->stacks, frames[at])->function, "main") &&
            mw_frame_at(blame->stacks, frames[at])->line)
            return at + 1;
    /* In a stripped program, even _start has no name. */
    size_t kept = count > 1 && !mw_frame_at(blame->stacks, frames[count - 1])->function &&
                          mw_blame_class(blame, frames[count - 2]) == MW_CLASS_RUNTIME
                      ? count - 1
                      : count;
    while (kept && mw_blame_class(blame, frames[kept - 1]) == MW_CLASS_RUNTIME)
        kept--;
    return kept ?: count;
}
