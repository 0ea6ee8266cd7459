"""Allocates known sizes on marked lines, in every way that Python code can be running."""

import asyncio
import ctypes
import gc
import sys
import threading
import types

libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
kept = []


def plain():
    first = bytearray(100_001)  # mark: 100002
    second = bytearray(
        100_101  # an argument on a line of its own
    ), bytearray(100_201)  # mark: 100202
    kept.append((first, second))


def generator():
    while True:
        yield bytearray(200_001)  # mark: 200002


async def coroutine():
    await asyncio.sleep(0)
    kept.append(bytearray(300_001))  # mark: 300002


def in_thread():
    libc.malloc(400_002)  # mark: 400002


class Größe:
    def __init__(self):
        self.block = bytearray(500_001)  # mark: 500002

    def größe(self):
        kept.append(bytearray(600_001))  # mark: 600002


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
def compare(one, other):
    kept.append(bytearray(700_001))  # mark: 700002
    return 0


def sort():
    libc.qsort((ctypes.c_int * 2)(), ctypes.c_size_t(2), ctypes.c_size_t(4), compare)


def recurse(depth):
    return recurse(depth - 1) if depth else libc.malloc(800_002)  # mark: 800002


def reuse_code():
    """Each copy is freed before the next is made, so they share an address."""
    template = compile("def f(n):\n    return malloc(n)", "template", "exec").co_consts[0]
    scope = {"malloc": libc.malloc}
    for number in range(10):
        code = template.replace(co_filename=f"made_{number}.py")
        types.FunctionType(code, scope)(10_000 + number)
        del code


def main():
    plain()
    kept.append(next(generator()))
    asyncio.run(coroutine())
    thread = threading.Thread(target=in_thread)
    thread.start()
    thread.join()
    for _ in range(100):  # until the call is specialised
        made = Größe()
    made.größe()
    sort()
    sys.setrecursionlimit(5000)
    recurse(1500)
    reuse_code()
    gc.collect()


main()
