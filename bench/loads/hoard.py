"""Keeps small objects or large tensors, and then fails an allocation, which brings a look.

Its parent, memwhy, is stopped until then, so that the first look is of all the blocks.
Usage: hoard.py objects COUNT | tensors MEGABYTES
"""

import ctypes
import os
import signal
import sys

os.kill(os.getppid(), signal.SIGSTOP)
count = int(sys.argv[2])
if sys.argv[1] == "tensors":
    import torch

    kept = [torch.ones(1_000_000) for _ in range(count // 4)]
else:
    kept = [{"name": str(number), "values": [number]} for number in range(count // 6)]
os.kill(os.getppid(), signal.SIGCONT)
ctypes.CDLL(None).malloc(ctypes.c_size_t(1 << 60))
os._exit(0)
