"""Keeps every result, until there is no memory left."""

history = []


def step() -> bytes:
    return bytes(4 << 20)


while True:
    history.append(step())
