#include "probe/check/roots.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/auxv.h>

#include "base/glibc.h"
#include "base/text.h"
#include "probe/check/quarantine.h"
#include "probe/check/state.h"
#include "probe/core/linker.h"
#include "probe/core/maps.h"
#include "probe/core/memory.h"
#include "probe/core/sys.h"

enum { LEAST_ASKED_ABOUT = 64 << 10, PAGES_AT_ONCE = 4096 };

struct survey {
    struct mw_memory_map *memory;
    const struct mw_stopped_thread *threads;
    uintptr_t program_start;
    uintptr_t program_end;
};

/* What another allocator than glibc's has mapped. Its own records point to every block. */
static struct {
    uint32_t count;
    struct {
        uintptr_t start;
        size_t size;
    } items[1 << 14];
} arenas;

void mw_check_mapped(uintptr_t start, size_t size, uintptr_t caller)
{
    if (!mw_checker.allocator.link || caller < mw_checker.allocator.start ||
        caller >= mw_checker.allocator.end)
        return;
    const uint32_t at = __atomic_fetch_add(&arenas.count, 1, __ATOMIC_RELAXED);
    if (at < mw_countof(arenas.items)) {
        arenas.items[at].start = start;
        arenas.items[at].size = size;
    }
}

static void add_hole(uintptr_t start, size_t size, void *context)
{
    struct mw_memory_map *memory = context;
    memory->is_complete &= mw_areas_add(&memory->holes, start, size, 0);
}

/* A smaller freed block is all poison, and so holds no pointers. */
static void add_freed(uintptr_t start, size_t size, void *context)
{
    if (size > MW_MOST_POISON)
        add_hole(start, size, context);
}

/* Each heap of a secondary arena opens with a pointer to that arena's header. */
static bool is_arena(const struct mw_map *map)
{
    enum { LONGEST_HEADER = 64 };
    if (mw_equal(map->name, "[heap]"))
        return true;
    if (*map->name || map->start % MW_ARENA_ALIGNMENT || map->end - map->start > MW_ARENA_ALIGNMENT)
        return false;
    const uintptr_t header = *(const uintptr_t *)map->start;
    return header > MW_ARENA_ALIGNMENT && header % MW_ARENA_ALIGNMENT - 1 < LONGEST_HEADER;
}

static bool is_device(const char *name)
{
    return (mw_starts_with(name, "/dev/") && !mw_starts_with(name, "/dev/shm/") &&
            !mw_starts_with(name, "/dev/zero")) ||
           mw_starts_with(name, "/sys/") || mw_starts_with(name, "anon_inode:") ||
           mw_starts_with(name, "[v") || mw_starts_with(name, "/dmabuf");
}

static bool add_map(const struct mw_map *map, void *context)
{
    const struct survey *survey = context;
    if (map->access[0] != 'r' || is_device(map->name))
        return false;
    /* Without random addresses, older kernels join the program's globals to the heap. */
    if (mw_equal(map->name, "[heap]") && map->start >= survey->program_start &&
        map->start < survey->program_end) {
        struct mw_map globals = *map;
        struct mw_map heap = *map;
        globals.name = "";
        globals.end = heap.start = mw_min(survey->program_end, map->end);
        return add_map(&globals, context) || (heap.start < heap.end && add_map(&heap, context));
    }
    const bool is_root = map->access[1] == 'w' && !strstr(map->name, MW_LEDGER_SUFFIX) &&
                         (mw_checker.heap_is_root || !is_arena(map));
    survey->memory->is_complete &=
        mw_areas_add(&survey->memory->maps, map->start, map->end - map->start,
                     (is_root ? MW_IS_ROOT : 0) | (*map->name == '/' ? MW_IS_FILE : 0) |
                         (map->access[2] == 'x' ? MW_IS_CODE : 0));
    for (const struct mw_stopped_thread *thread = survey->threads;
         thread && mw_equal(map->name, "[stack]"); thread = thread->next)
        if (thread->at.stack_bottom - map->start < map->end - map->start)
            add_hole(map->start, thread->at.stack_bottom - map->start, survey->memory);
    return false;
}

static void count_own(uintptr_t start MW_UNUSED, size_t size MW_UNUSED, void *count)
{
    ++*(size_t *)count;
}

bool mw_memory_map_init(struct mw_memory_map *memory, const struct mw_stopped_thread *threads)
{
    enum { SPARE = 64 };
    static char name[PATH_MAX];
    *memory = (struct mw_memory_map){.pagemap = mw_sys_open("/proc/thread-self/pagemap", O_RDONLY),
                                     .is_complete = true};
    mw_quarantine_review(add_freed, memory);
    mw_visit_dead_stacks(threads, add_hole, memory);
    struct mw_object probe;
    if (mw_linker_search((uintptr_t)mw_memory_map_init, &probe))
        add_hole(probe.start, probe.end - probe.start, memory);
    for (size_t i = 0;
         i < mw_min(arenas.count, mw_countof(arenas.items)) && !mw_checker.heap_is_root; i++)
        add_hole(arenas.items[i].start, arenas.items[i].size, memory);
    struct mw_object program;
    const bool has_program = mw_linker_search(getauxval(AT_PHDR), &program);
    struct survey survey = {memory, threads, program.start,
                            has_program ? mw_round_up(program.end, mw_page_size()) : 0};
    size_t own = 0;
    mw_memory_visit(count_own, &own);
    /* The lists are the probe's memory too, so they must stop growing before that is listed. */
    memory->is_complete &= mw_areas_reserve(&memory->holes, memory->holes.count + own + SPARE);
    /* If the list grows, it names its own old mapping, which is gone. So read again. */
    for (size_t capacity = SIZE_MAX; capacity != memory->maps.capacity && memory->is_complete;) {
        capacity = memory->maps.capacity;
        memory->maps.count = 0;
        mw_maps_search(add_map, &survey, name, sizeof name);
    }
    mw_memory_visit(add_hole, memory);
    mw_areas_sort(memory->holes.items, memory->holes.count);
    return memory->is_complete && memory->maps.count;
}

void mw_memory_map_deinit(struct mw_memory_map *memory)
{
    mw_syscall(close, memory->pagemap);
}

static const struct mw_area *first_map_above(const struct mw_memory_map *memory, uintptr_t address)
{
    const struct mw_area *map = memory->maps.items;
    for (size_t count = memory->maps.count; count > 1; count -= count / 2)
        map += map[count / 2].start <= address ? count / 2 : 0;
    return map + (map->start + map->size <= address);
}

const struct mw_area *mw_memory_map_map(const struct mw_memory_map *memory, uintptr_t address)
{
    const struct mw_area *map = first_map_above(memory, address);
    return map < memory->maps.items + memory->maps.count && map->start <= address ? map : NULL;
}

static void visit_words(uintptr_t start, uintptr_t end, mw_word_visitor *visit, void *context)
{
    if (mw_round_up(start, 8) < end / 8 * 8)
        visit((const uintptr_t *)mw_round_up(start, 8), (const uintptr_t *)(end / 8 * 8), context);
}

/* Reading any other page would fill it, or fail past the end of a file. */
static void visit_touched(const struct mw_memory_map *memory, uintptr_t start, uintptr_t end,
                          mw_word_visitor *visit, void *context)
{
    enum { GUARD = 58, SWAPPED = 62 };
    static uint64_t pages[PAGES_AT_ONCE];
    while (start < end) {
        const size_t count =
            mw_min((end - 1) / mw_page_size() - start / mw_page_size() + 1, PAGES_AT_ONCE);
        const bool is_known = mw_syscall(pread64, memory->pagemap, pages, count * 8,
                                         start / mw_page_size() * 8) == (long)count * 8;
        for (size_t i = 0; i < count; i++) {
            const uintptr_t stop = mw_min(end, (start / mw_page_size() + 1) * mw_page_size());
            if (is_known ? pages[i] >> SWAPPED && !(pages[i] >> GUARD & 1)
                         : mw_sys_readable(start / 8 * 8))
                visit_words(start, stop, visit, context);
            start = stop;
        }
    }
}

void mw_memory_map_visit(const struct mw_memory_map *memory, uintptr_t start, uintptr_t end,
                         mw_word_visitor *visit, void *context)
{
    for (const struct mw_area *map = first_map_above(memory, start);
         map < memory->maps.items + memory->maps.count && map->start < end; map++) {
        const uintptr_t from = mw_max(start, map->start);
        const uintptr_t to = mw_min(end, map->start + map->size);
        if (map->traits & MW_IS_FILE || to - from >= LEAST_ASKED_ABOUT)
            visit_touched(memory, from, to, visit, context);
        else
            visit_words(from, to, visit, context);
    }
}

/* Moves `*next` past the areas that end by `*at`, and `*at` past those that cover it. Returns where
 * the next one starts. */
static uintptr_t skip(const struct mw_areas *areas, size_t *next, uintptr_t *at)
{
    for (; *next < areas->count && areas->items[*next].start <= *at; ++*next)
        *at = mw_max(*at, areas->items[*next].start + areas->items[*next].size);
    return *next < areas->count ? areas->items[*next].start : UINTPTR_MAX;
}

void mw_memory_map_visit_roots(const struct mw_memory_map *memory,
                               const struct mw_live_blocks *live, mw_word_visitor *visit,
                               void *context)
{
    size_t hole = 0;
    size_t block = 0;
    uintptr_t at = 0;
    for (const struct mw_area *map = memory->maps.items;
         map < memory->maps.items + memory->maps.count; map++) {
        const uintptr_t end = map->start + map->size;
        for (at = mw_max(at, map->start); map->traits & MW_IS_ROOT && at < end;) {
            const uintptr_t from = at;
            const uintptr_t next_hole = skip(&memory->holes, &hole, &at);
            const uintptr_t next_block = skip(&live->blocks, &block, &at);
            if (at != from)
                continue;
            at = mw_min(end, mw_min(next_hole, next_block));
            /* The spaces between live blocks are resident, and too many to look up in pagemap. */
            if (at == next_block && at - from < mw_page_size() && !(map->traits & MW_IS_FILE))
                visit_words(from, at, visit, context);
            else
                visit_touched(memory, from, at, visit, context);
        }
    }
}
