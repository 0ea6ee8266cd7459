#include "probe/core/memory.h"

#include <string.h>
#include <sys/mman.h>

#include "probe/core/lock.h"
#include "probe/core/sys.h"
#include "probe/probe.h"

/* Small chunks are powers of two, cut from slabs. Each large one is a mapping. */
enum { SMALLEST_ORDER = 6, LARGEST_ORDER = 15, SLAB_SIZE = 256 << 10 };

struct spare {
    struct spare *next;
};

/* A trailer at the end of each mapping. Its list outlives a fork, as the mappings do. */
struct label {
    struct label *next;
    size_t size; /* before it */
};

static struct label *slabs;
static struct label *large_chunks;
static uint64_t mapped_bytes;

static MW_PER_IMAGE struct pool {
    uint32_t lock;
    char *slab;
    size_t slab_left;
    struct spare *spares[LARGEST_ORDER + 1];
} pool;

static unsigned order_of(size_t size)
{
    return size <= 1 << SMALLEST_ORDER ? SMALLEST_ORDER : 64 - (unsigned)__builtin_clzl(size - 1);
}

static void *stop_if_null(void *pages)
{
    if (!pages)
        mw_probe_stop(MW_TROUBLE_NO_MEMORY);
    return pages;
}

/* With the lock held. */
static void *map_labelled(struct label **list, size_t size)
{
    char *pages = mw_sys_map(size + sizeof **list);
    if (pages) {
        struct label *label = (struct label *)(pages + size);
        *label = (struct label){*list, size};
        /* A fork may copy the list at any moment, so a label is whole before it is in it. */
        mw_publish(*list, label);
        mw_poke(mapped_bytes, mapped_bytes + mw_round_up(size + sizeof *label, mw_page_size()));
    }
    return pages;
}

static void unmap_labelled(char *pages, size_t size)
{
    struct label **link = &large_chunks;
    while (*link != (struct label *)(pages + size))
        link = &(*link)->next;
    mw_publish(*link, (*link)->next);
    mw_syscall(munmap, pages, size + sizeof **link);
    mw_poke(mapped_bytes, mapped_bytes - mw_round_up(size + sizeof **link, mw_page_size()));
}

void mw_memory_release_all(void)
{
    struct label **const lists[] = {&slabs, &large_chunks};
    for (size_t i = 0; i < mw_countof(lists); i++) {
        for (struct label *label; (label = *lists[i]);) {
            *lists[i] = label->next;
            mw_syscall(munmap, (char *)label - label->size, label->size + sizeof *label);
        }
    }
    mapped_bytes = 0;
}

uint64_t mw_memory_size(void)
{
    return mw_peek(mapped_bytes);
}

void mw_memory_visit(void (*visit)(uintptr_t, size_t, void *), void *context)
{
    for (int i = 0; i < 2; i++)
        for (const struct label *label = i ? slabs : large_chunks; label; label = label->next)
            visit((uintptr_t)label - label->size, label->size + sizeof *label, context);
}

/* A static slab lets the probe outlast the program under a limit, and record its failure. */
static bool add_slab(void)
{
    static _Alignas(MW_LARGEST_PAGE) char last_resort[SLAB_SIZE];
    static bool is_spent;
    pool.slab = map_labelled(&slabs, SLAB_SIZE);
    if (!pool.slab && !is_spent) {
        pool.slab = last_resort;
        is_spent = true;
    }
    pool.slab_left = pool.slab ? SLAB_SIZE : 0;
    return stop_if_null(pool.slab);
}

static void *cut_chunk(size_t size)
{
    if (pool.slab_left < size && !add_slab())
        return NULL;
    pool.slab_left -= size;
    return pool.slab + pool.slab_left;
}

void *mw_memory_take(size_t size)
{
    unsigned order = order_of(size);
    if (!mw_lock(&pool.lock, MW_LOCK_MEMORY))
        return NULL;
    if (order > LARGEST_ORDER) {
        void *pages = map_labelled(&large_chunks, mw_round_up(size, 8));
        mw_unlock(&pool.lock);
        if (pages && size >= 4 * MW_MIB) /* a table this large is accessed at random */
            mw_syscall(madvise, pages, size, MADV_HUGEPAGE);
        return stop_if_null(pages);
    }
    struct spare *spare = pool.spares[order];
    if (spare)
        pool.spares[order] = spare->next;
    void *chunk = spare ?: cut_chunk((size_t)1 << order);
    mw_unlock(&pool.lock);
    return spare ? memset(spare, 0, size) : chunk;
}

void mw_memory_discard(void *chunk, size_t size)
{
    if (order_of(size) > LARGEST_ORDER) /* whole pages only: the label may share the last one */
        mw_syscall(madvise, chunk, mw_page_start(size), MADV_DONTNEED);
}

void mw_memory_give_back(void *chunk, size_t size)
{
    unsigned order = order_of(size);
    if (!chunk || !mw_lock(&pool.lock, MW_LOCK_MEMORY))
        return;
    if (order > LARGEST_ORDER) {
        unmap_labelled(chunk, mw_round_up(size, 8));
    } else {
        struct spare *spare = chunk;
        spare->next = pool.spares[order];
        pool.spares[order] = spare;
    }
    mw_unlock(&pool.lock);
}
