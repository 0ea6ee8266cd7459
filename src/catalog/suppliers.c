#include "catalog/suppliers.h"

#define BY_LIFETIME "allocate the blocks that last together, apart from those that do not"

const struct mw_supplier_words mw_supplier_words[MW_SUPPLIER_COUNT] = {
    [MW_SYSTEM] = {"live blocks fill the memory", BY_LIFETIME ", or preload jemalloc.", "the pool",
                   "the pool"},
    [MW_BFC] = {"live buffers fill the pool",
                "make large, long-lived buffers first, or use the driver's allocator: "
                "TF_GPU_ALLOCATOR=cuda_malloc_async, XLA_PYTHON_CLIENT_ALLOCATOR=platform.",
                "the pool", "the pool"},
    [MW_TORCH] = {"live tensors leave no room",
                  "set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True, and keep shapes the "
                  "same from step to step.",
                  "PyTorch", "PyTorch's allocator"},
    [MW_DEVICE] = {"live buffers fill the device", BY_LIFETIME ".", "the pool", "the pool"},
    [MW_POOL] = {"live buffers fill the pool", BY_LIFETIME ".", "the pool", "the pool"},
};
