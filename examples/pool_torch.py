"""Gives PyTorch's CUDA memory to libmemwhy-pool. Usage: pool_torch.py LIBRARY"""

import ctypes
import sys

import torch

library = sys.argv[1]
allocator = torch.cuda.memory.CUDAPluggableAllocator(
    library, "memwhy_pool_torch_alloc", "memwhy_pool_torch_free"
)
record_stream = ctypes.CDLL(library).memwhy_pool_torch_record_stream
allocator.allocator().set_record_stream_fn(ctypes.cast(record_stream, ctypes.c_void_p).value)
torch.cuda.memory.change_current_allocator(allocator)  # before anything uses the device

print(torch.ones(1 << 20, device="cuda").sum().item())
