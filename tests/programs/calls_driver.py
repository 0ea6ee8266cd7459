"""Holds the GIL while it waits for the lock of driver.c, whose holder waits for the GIL."""

import ctypes
import signal
import sys
import threading
import time

releasing, holding = ctypes.CDLL(sys.argv[1]), ctypes.PyDLL(sys.argv[1])
may_go = ctypes.c_int()
callback = ctypes.CFUNCTYPE(None)(lambda: None)
threading.Thread(target=threading.Event().wait).start()
threading.Thread(target=releasing.driver_notify, args=(callback, ctypes.byref(may_go))).start()
while not releasing.driver_is_locked():
    time.sleep(0.01)
signal.alarm(1)
holding.driver_submit(ctypes.byref(may_go))
