"""Repeats a small piece of work. For each line of input it prints the piece's usual time and the
longest one since the line before. With an argument it has PyTorch, and so many MB in tensors."""

from __future__ import annotations

import select
import sys
import time

if sys.argv[1:]:
    import torch

    tensors = [torch.ones(250_000) for _ in range(int(sys.argv[1]))]

times: list[float] = []
last = time.perf_counter()
while True:
    rows = [{"id": str(number), "tags": [number]} for number in range(1000)]
    if select.select([sys.stdin], [], [], 0)[0]:
        if not sys.stdin.readline():
            break
        times.sort()
        print(*([times[len(times) // 10], times[-1]] if times else [0, 0]), flush=True)
        times.clear()
        last = time.perf_counter()
    now = time.perf_counter()
    times.append(now - last)
    last = now
