"""The load is meant to be large, and the evaluation leaks. One line allocates for both."""

import time

import torch
from torch.profiler import record_function


def make(n):
    return torch.ones(n)


with record_function("phase_load"):
    data = make(50_000_000)
kept = []
with record_function("phase_eval"):
    for _ in range(100):
        kept.append(make(250_000))
with record_function("phase_save"):
    time.sleep(1)
