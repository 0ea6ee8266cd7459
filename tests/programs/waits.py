"""Waits in the way that the argument names, having printed "ready"."""

import asyncio
import multiprocessing
import os
import queue
import sys
import threading
import time

one, other = threading.Lock(), threading.Lock()


def transfer(first, second, both):
    with first:
        both.wait()
        with second:  # both wait
            pass


def locks():
    both = threading.Barrier(2)
    threads = [
        threading.Thread(target=transfer, args=(*pair, both))
        for pair in [(one, other), (other, one)]
    ]
    for thread in threads:
        thread.start()
    threads[0].join()


def processes():
    locks, both = [multiprocessing.Lock(), multiprocessing.Lock()], multiprocessing.Barrier(2)
    is_child = not os.fork()
    os.write(1, b"ready\n" * is_child)
    transfer(locks[is_child], locks[not is_child], both)


def joins():
    both = threading.Barrier(3)
    threads = [
        threading.Thread(target=lambda n=n: (both.wait(), threads[n].join())) for n in (1, 0)
    ]
    for thread in threads:
        thread.start()
    both.wait()
    os.write(1, b"ready\n")
    time.sleep(1000)


def pipe():
    _, end = os.pipe()
    if not os.fork():
        os.write(1, b"ready\n")
        os.write(end, bytes(4 << 20))
    os.wait()


def worker():
    def serve():
        with queue.SimpleQueue().get():
            pass

    threading.Thread(target=serve).start()
    os.write(1, b"ready\n")
    time.sleep(1000)


def itself():
    os.chdir("/")
    one.acquire()
    one.acquire()


def count():
    while True:
        sum(step for step in range(100))  # it counts


def busy():
    for _ in range(3):
        threading.Thread(target=count).start()
    count()


def hog():
    while True:
        sum(range(300_000))  # with the GIL throughout


def hogs():
    for _ in range(3):
        threading.Thread(target=hog).start()
    hog()


def nested():
    def steps():
        yield sorted([1], key=lambda _: time.sleep(1000))  # innermost

    async def task():
        next(steps())

    asyncio.run(task())


def ranks():
    """Starts four ranks, of which one waits at a different line from the rest."""
    for rank in range(4):
        os.spawnve(
            os.P_NOWAIT,
            sys.executable,
            [sys.executable, __file__, "rank"],
            {**os.environ, "RANK": str(rank)},
        )
    os.wait()


def rank():
    if os.environ["RANK"] == "2":
        time.sleep(1000)  # astray
    os.read(0, 1)  # with the others


os.write(1, b"ready\n")
globals()[sys.argv[1]]()
