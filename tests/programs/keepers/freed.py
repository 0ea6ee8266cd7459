"""Builds a tangle, of which another variable shares a part. With "measure", it prints the blocks
and bytes that deleting the tangle frees. Otherwise it fails an allocation, which brings a look."""

import ctypes
import gc
import os
import random
import sys
import tracemalloc


class Node:
    def __init__(self, number):
        self.label = f"node {number}"
        self.data = bytes(random.randrange(2000))
        self.links = []


def build():
    nodes = [Node(number) for number in range(20_000)]
    for node in nodes[2000:]:
        node.links += random.sample(nodes, 2)
    return {"nodes": nodes, "index": {node.label: node for node in nodes[::3]}}, nodes[:2000]


if sys.argv[1] == "measure":
    tracemalloc.start()
random.seed(1)
whole, part = build()
whole = [whole["index"], *whole["nodes"]]
gc.collect()
if sys.argv[1] == "measure":
    before = sys.getallocatedblocks(), tracemalloc.get_traced_memory()[0]
    del whole
    gc.collect()
    print(before[0] - sys.getallocatedblocks(), before[1] - tracemalloc.get_traced_memory()[0])
else:
    ctypes.CDLL(None).malloc(ctypes.c_size_t(1 << 60))
    os._exit(1)
