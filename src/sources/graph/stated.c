/* Without a ledger, memory that is not malloc's is known only from the objects that state where it
 * is and how large: PyTorch's storages, also on a device, and NumPy's arrays. */
#include "base/text.h"
#include "sources/graph/native.h"

enum { MOST_DOMAINS = 1024 };

static void add_stated(struct mw_scan *scan, const char *domain, uint64_t address, uint64_t size,
                       mw_nodes *ret)
{
    if (!size || size > MW_LARGEST_NODE || mw_graph_find(&scan->graph, address))
        return;
    uint32_t number = 0;
    while (number < scan->domains.count && !mw_equal(scan->domains.items[number].name, domain))
        number++;
    if (number == MOST_DOMAINS)
        return;
    if (number == scan->domains.count)
        mw_vec_push(&scan->domains, {domain});
    mw_nodes_add(ret, MW_NODE_DATA, address, size, mw_stand_in_site(number, false));
}

/* c10::StorageImpl. ROCm's builds call their devices CUDA. */
static void add_storage(struct mw_scan *scan, const struct mw_node *node, mw_nodes *ret)
{
    enum { DATA = 16, DEVICE = 40, SIZE = 48, LARGEST = 256, CPU = 0, CUDA = 1, HIP = 6, XPU = 12 };
    struct mw_target *target = scan->target;
    if (node->kind != MW_NODE_CHUNK || node->size <= SIZE || node->size > LARGEST)
        return;
    const uint32_t class = mw_class_of(scan, mw_target_u64(target, node->address));
    if (!mw_equal(scan->types.items[class].name, "c10::StorageImpl"))
        return;
    const uint64_t kind = mw_target_uint(target, node->address + DEVICE, 1);
    const int8_t index = (int8_t)mw_target_uint(target, node->address + DEVICE + 1, 1);
    const char *domain = kind == CPU
                             ? "torch:cpu"
                             : mw_intern_format(mw_scan_strings(scan), "torch:%s:%d",
                                                kind == XPU ? "xpu" : "cuda", mw_max(index, 0));
    if (kind == CPU || kind == CUDA || kind == HIP || kind == XPU)
        add_stated(scan, domain, mw_target_u64(target, node->address + DATA),
                   mw_target_u64(target, node->address + SIZE), ret);
}

/* An array that owns its data has no gaps, so its longest axis spans all of it. */
static void add_array(struct mw_scan *scan, uint64_t array, mw_nodes *ret)
{
    enum {
        DATA = 16,
        AXES = 24,
        SHAPE = 32,
        STRIDES = 40,
        FLAGS = 64,
        OWNS_DATA = 4,
        MOST_AXES = 64
    };
    struct mw_target *target = scan->target;
    if (!(mw_target_u64(target, array + FLAGS) & OWNS_DATA))
        return;
    const uint64_t shape = mw_target_u64(target, array + SHAPE);
    const uint64_t strides = mw_target_u64(target, array + STRIDES);
    uint64_t size = 0;
    for (uint64_t axis = 0; axis < mw_min(mw_target_u32(target, array + AXES), MOST_AXES); axis++)
        size = mw_max(size, mw_target_u64(target, shape + axis * MW_WORD) *
                                mw_target_u64(target, strides + axis * MW_WORD));
    add_stated(scan, MW_MMAP, mw_target_u64(target, array + DATA), size, ret);
}

static bool has_pytorch(const struct mw_target *target)
{
    mw_vec_each (mapping, &target->mappings)
        if (mapping->path && mw_starts_with(mw_basename(mapping->path), "libc10"))
            return true;
    return false;
}

void mw_list_stated_blocks(struct mw_scan *scan)
{
    mw_autovec mw_nodes stated = {0};
    const bool has_storages = has_pytorch(scan->target);
    for (uint32_t id = 1; id < scan->graph.block_end; id++) {
        const struct mw_node *node = mw_node_at(&scan->graph, id);
        if (node->kind == MW_NODE_OBJECT && mw_equal(mw_type_at(scan, id)->name, "numpy.ndarray"))
            add_array(scan, mw_object_address(node), &stated);
        else if (has_storages)
            add_storage(scan, node, &stated);
    }
    mw_nodes_sort(&stated, 0);
    uint64_t end = 0;
    mw_vec_each (node, &stated) {
        if (node->address < end) /* two storages can share their data */
            continue;
        end = mw_node_end(node);
        struct mw_holding *holding = &scan->domains.items[mw_traits_of(scan, node).domain].holding;
        holding->bytes += node->size;
        holding->blocks++;
    }
    if (stated.count)
        mw_graph_merge(&scan->graph, &stated);
}
