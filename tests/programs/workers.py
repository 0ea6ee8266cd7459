"""Allocates in a worker that is started by the method in the argument."""

import multiprocessing
import sys


def work():
    return len(bytearray(5_000_000))  # in the worker


if __name__ == "__main__":
    worker = multiprocessing.get_context(sys.argv[1]).Process(target=work)
    worker.start()
    worker.join()
