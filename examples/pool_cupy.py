"""Gives CuPy's memory to libmemwhy-pool. Usage: pool_cupy.py LIBRARY"""

import ctypes
import sys

import cupy

library = ctypes.CDLL(sys.argv[1])
allocate, free = (
    ctypes.cast(function, ctypes.c_void_p).value
    for function in (library.memwhy_pool_cupy_alloc, library.memwhy_pool_cupy_free)
)
cupy.cuda.set_allocator(cupy.cuda.memory.CFunctionAllocator(0, allocate, free, library).malloc)

print(float(cupy.ones(1 << 20).sum()))
