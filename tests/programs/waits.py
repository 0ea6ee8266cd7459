"""Waits in the way that the argument names, having printed "ready"."""

import asyncio
import os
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


def itself():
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
    """Starts four, of which one loses its way."""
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
    os.read(os.pipe()[0], 1)  # with the others


os.write(1, b"ready\n")
globals()[sys.argv[1]]()
