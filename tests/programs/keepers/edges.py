"""Keeps memory through one kind of reference, and then fails an allocation, which brings a look.

Usage: edges.py KIND. With "all", it builds every kind and waits.
"""

import asyncio
import collections
import contextvars
import ctypes
import functools
import gc
import os
import queue
import sys
import threading
import time
import weakref

KINDS = {}


def kind(function):
    KINDS[function.__name__] = function
    return function


def blobs():
    return [bytes(100_000) for _ in range(60)]


def fail():
    if sys.argv[1] != "all":
        ctypes.CDLL(None).malloc(ctypes.c_size_t(1 << 60))
        os._exit(1)


class Plain:
    shared = None

    def keep(self):
        return self

    @functools.lru_cache(maxsize=None)  # noqa: B019, UP033 (3.8 has no `cache`)
    def unbounded(self, number):
        return number

    @functools.lru_cache(maxsize=1000)  # noqa: B019
    def bounded(self, number):
        return number


class Slotted:
    __slots__ = ("first", "rows")


class SlottedChild(Slotted):
    __slots__ = ("other",)


def plain(**attributes):
    made = Plain()
    for name, value in attributes.items():
        setattr(made, name, value)
    return made


kept = None


def keep(value):
    global kept
    kept = value


for name, make in {
    "list": list,
    "tuple": tuple,
    "deque": lambda items: collections.deque([None] * 100 + items),
    "dict": lambda items: dict(enumerate(items)),
    "ordered_dict": lambda items: collections.OrderedDict(enumerate(items)),
    "set": lambda items: {plain(data=item) for item in items},
    "dict_keys": lambda items: {plain(data=item): None for item in items},
    "list_subclass": type("Rows", (list,), {}),
    "key": lambda items: {"small": [], "large": items},
    "private_key": lambda items: {"small": [], "someone@example.org": items},
    "token_key": lambda items: {"small": [], "sk_4f9a8b7c6d5e": items},
    "attribute": lambda items: plain(first=1, inner=plain(rows=items)),
    "bound_method": lambda items: plain(rows=items).keep,
    "partial": lambda items: functools.partial(print, items),
    "small_objects": lambda items: [(number, str(number)) for number in range(100_000)] + items[:0],
}.items():
    KINDS[name] = lambda make=make: keep(make(blobs()))


@kind
def instance_dict():
    keep(plain(first=1, rows=blobs()))
    kept.__dict__["late"] = 2


@kind
def slot():
    keep(SlottedChild())
    kept.rows = blobs()


@kind
def class_attribute():
    Plain.shared = blobs()


@kind
def closure():
    other, rows = [], blobs()
    keep(lambda: (other, rows))


@kind
def default():
    def remember(item, other=None, seen=[]):  # noqa: B006
        seen.append(item)

    for blob in blobs():
        remember(blob)
    keep(remember)


@kind
def local():
    rows = blobs()
    fail()
    return rows


@kind
def cell():
    rows = blobs()
    fail()
    return lambda: rows


@kind
def other_thread():
    def work():
        rows = blobs()
        ready.set()
        time.sleep(1000)
        return rows

    ready = threading.Event()
    threading.Thread(target=work, daemon=True).start()
    ready.wait()


@kind
def generator():
    def produce():
        rows = blobs()
        yield
        yield rows

    keep(produce())
    next(kept)


@kind
def task():
    async def inner():
        rows = blobs()
        await asyncio.sleep(1000)
        return rows

    async def outer():
        await inner()

    loop = asyncio.new_event_loop()
    keep(loop.create_task(outer()))
    loop.run_until_complete(asyncio.sleep(0))


@kind
def traceback():
    def attempt(payload):
        raise ValueError

    def catch():
        try:
            attempt(bytes(100_000))
        except ValueError as error:
            return error

    keep([catch() for _ in range(60)])


@kind
def unbounded_cache():
    for number in range(60):
        plain(data=bytes(100_000)).unbounded(number)


@kind
def bounded_cache():
    for number in range(60):
        plain(data=bytes(100_000)).bounded(number)


@kind
def thread_local():
    keep(threading.local())
    kept.rows = blobs()


@kind
def context_variable():
    keep(contextvars.Context())
    kept.run(contextvars.ContextVar("name").set, blobs())


@kind
def full_queue():
    keep(queue.Queue())
    for blob in blobs():
        kept.put(blob)


@kind
def linked_list():
    keep(plain(head=None))
    for blob in blobs():
        kept.head = plain(data=blob, next=kept.head)


@kind
def weak_reference():
    global watchers
    keep([plain(data=blob) for blob in blobs()])
    watchers = [weakref.ref(item) for item in kept]


@kind
def two_keepers():
    global others
    keep(blobs())
    others = dict(enumerate(kept))


@kind
def two_attributes():
    keep(plain(inputs=blobs(), outputs=blobs()[:40]))


@kind
def cycle():
    gc.disable()
    for blob in blobs():
        parent = plain(data=blob, child=Slotted())
        parent.child.rows = [parent]


@kind
def address():
    malloc = ctypes.CDLL(None).malloc
    malloc.restype = ctypes.c_void_p
    keep([malloc(200_000) for _ in range(30)])


@kind
def in_child():
    keep(plain(rows=[]))
    if os.fork():
        os.wait()
        os._exit(0)
    kept.rows += blobs()


if sys.argv[1] == "all":
    everything = [(make(), kept) for make in KINDS.values() if make is not in_child]
    print("ready", flush=True)
    time.sleep(100_000)
KINDS[sys.argv[1]]()
fail()
