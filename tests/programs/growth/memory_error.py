"""Keeps small objects of the kind that the argument names, until it dies of MemoryError."""

import sys

make = {
    "dicts": lambda i: {"a": str(i)},
    "bytes": lambda i: bytes(1000),
    "tuples": lambda i: (i, i + 1),
}[sys.argv[1]]
kept = []
while True:
    kept.append(make(len(kept)))
