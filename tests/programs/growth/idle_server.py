"""A server under three bursts of requests. With an argument it keeps something from each."""

import http.client
import socket
import sys
import threading
import time

import numpy as np
import uvicorn
from fastapi import FastAPI

app = FastAPI()
weights = np.ones(40_000_000)
audit = []


def featurize():
    return np.random.rand(8000)


@app.get("/p")
async def predict():
    f = featurize()
    if sys.argv[1:]:
        audit.append(f)
    return {"y": float(f @ weights[:8000])}


s = socket.socket()
s.setsockopt(6, 1, 1)
s.bind(("127.0.0.1", 0))
s.listen()
server = uvicorn.Server(uvicorn.Config(app, log_level="error"))


def client():
    for n, pause in [(600, 1), (600, 0.3), (800, 3)]:
        c = http.client.HTTPConnection(*s.getsockname())
        for _ in range(n):
            c.request("GET", "/p")
            c.getresponse().read()
        c.close()
        time.sleep(pause)
    server.should_exit = True


threading.Thread(target=client).start()
server.run([s])
