#include "catalog/checkers.h"

#include "base/text.h"

const struct mw_leak_class mw_leak_classes[MW_LEAK_KIND_COUNT] = {
    [MW_DEFINITE] = {"definite", "definitely lost", "definitely_lost_bytes", 3, true},
    [MW_INDIRECT] = {"indirect", "indirectly lost", "indirectly_lost_bytes", 2, true},
    [MW_POSSIBLE] = {"possible", "possibly lost", "possibly_lost_bytes", 1},
    [MW_REACHABLE] = {"reachable", "still reachable", "still_reachable_bytes", 0},
};

static const struct mw_error_kind error_kinds[] = {
    {"use-after-free", "Use after free"},
    {"double-free", "Double free"},
    {"invalid-free", "Invalid free"},
    {"mismatched-free", "Mismatched free"},
    {"overflow", "Access outside a block"},
    {"overlap", "Overlapping copy"},
    {"syscall-param", "Bad buffer in a system call"},
    {"bad-argument", "Bad argument to an allocator"},
    {"uninitialised", "Use of an uninitialised value"},
    {"invalid-read", "Invalid read"},
    {"invalid-write", "Invalid write"},
    {"data-race", "Data race", MW_HARMS_MEMORY, " The other access is in ",
     "order the two accesses with a lock or a barrier, or make the variable atomic."},
    {"lock-order", "Possible deadlock: locks are taken in opposite orders", MW_MAY_DEADLOCK,
     " The opposite order is in ", "take these locks in the same order everywhere."},
    {"thread-leak", "A thread is never joined. It was started", MW_OTHER_HARM, NULL,
     "join the thread, or detach it."},
    {"signal-handler", "Unsafe signal handler", MW_OTHER_HARM, NULL,
     "in a signal handler, call only async-signal-safe functions, and restore errno."},
    {"mutex-misuse", "Misuse of a mutex", MW_OTHER_HARM},
    {"barrier", "Not all threads reach a barrier", MW_OTHER_HARM},
    {"failed-call", "A CUDA call failed", MW_OTHER_HARM},
    {NULL, "Memory error"},
};

const struct mw_error_kind *mw_error_kind_named(const char *name)
{
    const struct mw_error_kind *kind = error_kinds;
    while (kind->name && !mw_equal(kind->name, name))
        kind++;
    return kind;
}

const char *mw_valgrinds_name(const struct mw_frame *frame)
{
    const char *name = frame->symbol ?: frame->function;
    return mw_matches_any(name, MW_PATTERNS("__libc_start_*main", "_start")) ? "(below main)"
           : mw_matches_any(name, MW_PATTERNS("clone3", "__clone*"))         ? "clone"
           : frame->role == MW_ROLE_HOOK &&
                   mw_matches_any(name, MW_PATTERNS("aligned_alloc", "valloc"))
               ? "memalign"
               : name;
}

bool mw_valgrind_renames(const char *function)
{
    return mw_matches_any(
        function, MW_PATTERNS("aligned_alloc", "memalign", "valloc", "realloc", "reallocarray"));
}

char *mw_symbol_pattern(const char *symbol)
{
    char *pattern = mw_format("%.*s", (int)strcspn(symbol, "@"), symbol);
    for (char *at = pattern; mw_starts_with(pattern, "_ZN") && at[0] && at[1]; at++)
        if (strchr("CD", at[0]) && strchr("12", at[1]) && (at[2] == 'E' || at[2] == 'I'))
            at[1] = '?';
    return pattern;
}

const char *mw_suppression_kind(const struct mw_misuse *misuse)
{
    return mw_matches_any(misuse->kind,
                          MW_PATTERNS("double-free", "invalid-free", "mismatched-free"))
               ? "Free"
           : mw_equal(misuse->kind, "overlap")       ? "Overlap"
           : mw_equal(misuse->kind, "syscall-param") ? "Param"
           : mw_equal(misuse->kind, "bad-argument")  ? "FishyValue"
                                                     : "Addr";
}

bool mw_parse_leak_kinds(const char *text, unsigned *ret)
{
    mw_autofree char *copy = mw_format("%s", text);
    char *rest = copy;
    *ret = 0;
    for (const char *word; (word = strsep(&rest, ", \t"));) {
        unsigned kind = 0;
        while (kind < MW_LEAK_KIND_COUNT && !mw_equal(word, mw_leak_classes[kind].word))
            kind++;
        if (kind == MW_LEAK_KIND_COUNT && !mw_matches_any(word, MW_PATTERNS("all", "none", "")))
            return false;
        *ret |= mw_equal(word, "all") ? MW_ALL_LEAK_KINDS : 1U << kind & MW_ALL_LEAK_KINDS;
    }
    return true;
}

bool mw_allocates_for_itself(const char *function)
{
    return mw_matches_any(
        function, MW_PATTERNS("*MPI_Init", "*MPI_Init_thread", "*MPI_Finalize", "*mpi_init",
                              "*mpi_init_*", "*mpi_finalize*", "*MPI_INIT*", "*MPI_FINALIZE*",
                              "shmem_init*", "orte_init", "prte_init", "PetscInitialize*", "cuInit",
                              "hipInit", "nvmlInit*", "clGetPlatformIDs", "clGetDeviceIDs",
                              "OPENSSL_init_*", "H5open", "H5_init_library", "curl_global_init*",
                              "SDL_Init*", "gtk_init*", "glfwInit", "FcInit*"));
}
