"""A service that remembers every request."""

import time


class Audit:
    def __init__(self) -> None:
        self.seen: list[bytes] = []

    def note(self, request: bytes) -> None:
        self.seen.append(request)


def receive() -> bytes:
    time.sleep(0.01)
    return b"x" * 100_000 + str(time.time()).encode()


audit = Audit()
while True:
    audit.note(receive())
