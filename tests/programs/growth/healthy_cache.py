"""A bounded cache that fills in the first 60% of the run."""

import functools

import numpy as np


@functools.lru_cache(maxsize=360)
def emb(i):
    return np.ones(50_000)


for i in range(600):
    emb(i)
