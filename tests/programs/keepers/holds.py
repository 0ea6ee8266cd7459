"""Holds a large table and a full cache. It leaks with an argument, or for a line of input."""

import sys
import time
from collections import deque


class Entry:
    def __init__(self):
        self.data = bytearray(b"x" * 100_000)


class Service:
    def __init__(self):
        self.cache = deque(maxlen=100)
        self.seen = []

    def serve(self, leaks):
        self.cache.append(Entry())
        if leaks:
            self.seen.append(b"x" * (20_000 + leaks))


table = [b"x" * (50_000 + number) for number in range(1000)]
service = Service()
for _ in range(200):
    service.serve(False)
print("ready", flush=True)
while sys.argv[1:]:
    service.serve(True)
    time.sleep(0.005)
for _ in sys.stdin:
    for _ in range(1000):
        service.serve(True)
    print("ready", flush=True)
