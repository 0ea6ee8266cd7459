"""Switches between greenlets whose C stacks differ in depth, and so overwrite each other."""

from greenlet import getcurrent, greenlet

main = getcurrent()


def below(depth, function):
    """Calls `function` that many levels down. max() puts C frames between the levels."""
    return max([0], key=lambda _: below(depth - 1, function)) if depth else function()


def work(number):
    for step in range(20):
        below((number + step) % 7, main.switch)
        bytearray(200_000)


workers = [greenlet(work) for _ in range(5)]
for turn in range(20):
    for number, worker in enumerate(workers):
        below((turn * 3 + number) % 5, lambda worker=worker, number=number: worker.switch(number))
print("done")
