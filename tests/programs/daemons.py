"""Ends while daemon threads are allocating in C, without the GIL."""

import ctypes
import sys
import threading
import time

library = ctypes.CDLL(sys.argv[1])
for _ in range(4):
    threading.Thread(target=library.churn_for_ever, daemon=True).start()
time.sleep(0.05)
print("done")
