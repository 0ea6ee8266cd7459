"""Overwrites random words of its own objects, and then fails an allocation, which brings a look."""

import collections
import ctypes
import gc
import os
import random
import sys


class Thing:
    pass


def make(number):
    thing = Thing()
    thing.data = bytes(3000)
    frames = (item for item in [thing])
    return [thing, {"a": thing}, {number, thing}, collections.deque([thing]), (thing, 1), frames]


gc.disable()
random.seed(int(sys.argv[1]))
malloc = ctypes.CDLL(None).malloc
kept = [make(number) for number in range(2000)]
addresses = [id(item) for items in kept for item in items]
for _ in range(5000):
    values = [
        0,
        1,
        -1,
        1 << 40,
        random.getrandbits(63),
        random.choice(addresses),
        id(dict),
        id(list),
    ]
    place = random.choice(addresses) + 8 * random.randrange(4)
    ctypes.c_int64.from_address(place).value = random.choice(values)
malloc(ctypes.c_size_t(1 << 60))
os._exit(1)
