"""Leaks through PyTorch, NumPy and pandas. Each fails an allocation, which brings a look."""

import ctypes
import os
import sys


def summed_loss():
    import torch

    model = torch.nn.Sequential(torch.nn.Linear(256, 512), torch.nn.ReLU(), torch.nn.Linear(512, 1))
    total = 0
    for _ in range(100):
        loss = model(torch.randn(64, 256)).mean()
        total += loss
    return total


def hooked_activations():
    import torch

    model = torch.nn.Sequential(torch.nn.Linear(256, 1024), torch.nn.ReLU())
    activations = []
    model[1].register_forward_hook(lambda _, __, output: activations.append(output.detach()))
    with torch.no_grad():
        for _ in range(100):
            model(torch.randn(64, 256))
    return activations


def views():
    import numpy as np
    import pandas as pd

    frames = (pd.DataFrame(np.ones((10_000, 4)), columns=list("abcd")) for _ in range(100))
    return [frame["a"].to_numpy()[:5] for frame in frames]


kept = globals()[sys.argv[1]]()
ctypes.CDLL(None).malloc(ctypes.c_size_t(1 << 60))
os._exit(0)
