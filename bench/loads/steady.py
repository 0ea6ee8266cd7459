"""Repeats a small piece of work. For each line of input it prints the piece's usual time and the
longest one since the line before. With an argument it has PyTorch, and so many MB in tensors."""

from __future__ import annotations

import gc
import select
import sys
import time

if sys.argv[1:]:
    import torch

    tensors = [torch.ones(250_000) for _ in range(int(sys.argv[1]))]

gc.disable()  # a full collection would pass for a pause
times: list[float] = []  # of this thread's own work, since it may share its core
longest, last = 0.0, time.perf_counter()
while True:
    start = time.thread_time()
    rows = [{"id": str(number), "tags": [number]} for number in range(1000)]
    is_asked = select.select([sys.stdin], [], [], 0)[0]
    times.append(time.thread_time() - start)
    now = time.perf_counter()
    longest, last = max(longest, now - last), now
    if is_asked:
        if not sys.stdin.readline():
            break
        print(sorted(times)[len(times) // 10], longest, flush=True)
        times, longest, last = [], 0.0, time.perf_counter()
