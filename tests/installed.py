"""Installs memwhy with pip as a user who is not root, and tries each command."""

import json
import os
import platform
import pwd
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness import ROOT, build, execute, flat

PYTHON = "/usr/bin/python3"  # which any user may run

HOLDER = """
import threading, time
kept = [bytes(1 << 20) for _ in range(30)]
first, second = threading.Lock(), threading.Lock()
def cross(outer, inner):
    with outer:
        barrier.wait()
        with inner:
            pass
barrier = threading.Barrier(3)
for locks in [(first, second), (second, first)]:
    threading.Thread(target=cross, args=locks).start()
barrier.wait()
time.sleep(0.5)
print(flush=True)
"""


def the_wheel():
    [wheel] = (ROOT / "build/dist").glob(f"memwhy-*_{platform.machine()}.whl")
    return wheel


class Home:
    """A folder outside the checkout, with a virtual environment that has a space in its path."""

    def __init__(self):
        self.path = Path(tempfile.mkdtemp(dir="/tmp", prefix="memwhy-home-"))
        self.prefix = self.path / "my env"
        self.user = {}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            self.user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            os.chown(self.path, nobody.pw_uid, nobody.pw_gid)
        self.env = {"HOME": str(self.path), "PATH": f"{self.prefix}/bin:/usr/bin:/bin"}
        self.env |= {name: os.environ[name] for name in os.environ if name.startswith("PIP_")}
        self.succeed(PYTHON, "-m", "venv", self.prefix)

    def remove(self):
        shutil.rmtree(self.path)

    def copy(self, file):
        return shutil.copy(file, self.path)

    def execute(self, *command):
        return execute(command, env=self.env, cwd=self.path, timeout=1200, **self.user)

    def succeed(self, *command):
        result = self.execute(*command)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def try_every_command(self):
        leaks = self.copy(build("leaks.c", "-DCASE=list"))
        assert "(leak)" in self.execute("memwhy", "check", leaks).stderr
        grows = "kept = [bytes(1 << 20) for _ in range(100)]"
        result = self.execute("python", "-m", "memwhy", "run", "python", "-c", grows)
        assert "(growing)" in result.stderr and result.returncode == 0
        log = self.path / "job.log"
        log.write_text("RuntimeError: CUDA error: out of memory\n")
        assert "CUDA" in self.succeed("memwhy", "explain", log)

        # Under Yama's default setting it must let memwhy, which is no ancestor, look at it.
        permit = "import ctypes; ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1), 0, 0, 0)"
        command = [PYTHON, "-c", permit + HOLDER]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, cwd=self.path, **self.user
        ) as holder:
            try:
                holder.stdout.readline()
                assert "(deadlock)" in flat(self.succeed("memwhy", "hang", holder.pid))
                answer = json.loads(self.succeed("memwhy", "keepers", "-f", "json", holder.pid))
                assert answer["processes"][0]["keepers"][0]["name"] == "kept"
            finally:
                holder.kill()
