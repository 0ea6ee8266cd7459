"""Small Python objects that each pin a block of a pool on a CUDA device, until it is full."""

import ctypes
import os
import sys

library = ctypes.CDLL(sys.argv[1])
library.buffer_create.restype = ctypes.c_void_p


class Buffer:
    def __init__(self, handle):
        self.handle = ctypes.c_void_p(handle)


outputs = []
while handle := library.buffer_create(1 << 20):
    outputs.append(Buffer(handle))
os._exit(1)
