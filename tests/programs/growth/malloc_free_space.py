"""Keeps activations, and prints how many bytes glibc itself says are free."""

import ctypes
import os
import time

import torch


class MI(ctypes.Structure):
    _fields_ = (
        ("before", ctypes.c_size_t * 8),
        ("fordblks", ctypes.c_size_t),
        ("keepcost", ctypes.c_size_t),
    )


libc = ctypes.CDLL(None)
libc.mallinfo2.restype = MI
lin = torch.nn.Linear(256, 1024)
acts = []
torch.set_num_threads(1)
for _ in range(600):
    acts.append(lin(torch.randn(64, 256)).relu().detach())
print(libc.mallinfo2().fordblks, flush=True)
time.sleep(3)  # for the next survey
os._exit(0)
