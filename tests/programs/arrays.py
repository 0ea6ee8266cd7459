"""NumPy arrays of known sizes, on lines of their own."""

import numpy as np


def build():
    table = np.zeros((2000, 1000))
    noise = np.random.default_rng(0).random(3_000_000)
    return table, noise, np.sort(noise)


kept = build()
