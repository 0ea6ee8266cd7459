"""Compiles the emulated machine's test programs on the machine outside it, many times faster.

QEMU runs this file for each connection to ADDRESS, with the connection as its input and output. The
checkout and the folder for temporary files have the same paths on both machines.
"""

import base64
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

ADDRESS = ("10.0.2.100", 1)
SIGNING = "-mbranch-protection=standard"
COMPILERS = {
    "gcc": ["aarch64-linux-gnu-gcc", "--sysroot={root}", SIGNING],
    "g++": ["aarch64-linux-gnu-g++", "--sysroot={root}", SIGNING],
    "clang": ["clang", "--target=aarch64-linux-gnu", "--sysroot={root}", SIGNING],
    "clang++": ["clang++", "--target=aarch64-linux-gnu", "--sysroot={root}", SIGNING],
    "rustc": [
        "{root}/../rust/bin/rustc",
        "--target=aarch64-unknown-linux-gnu",
        "-Clinker=aarch64-linux-gnu-gcc",
        "-Clink-arg=--sysroot={root}",
    ],
}


def pack(paths):
    return {str(path): base64.b64encode(path.read_bytes()).decode() for path in paths}


def unpack(files, folder):
    for name, contents in files.items():
        assert Path(name).is_relative_to(folder), name
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(base64.b64decode(contents))
        Path(name).chmod(0o755)


def compile_outside(command, output):
    """Runs in the emulated machine. All that is written beside `output` comes back."""
    shared = os.environ["TMPDIR"]
    named = [Path(word).absolute() for word in command if not str(word).startswith("-")]
    inputs = [path for path in named if path.is_relative_to(shared) and path.is_file()]
    request = [list(map(str, command)), os.getcwd(), str(output.parent), pack(inputs)]
    with socket.create_connection(ADDRESS) as connection, connection.makefile("rw") as stream:
        print(json.dumps(request), file=stream, flush=True)
        status, errors, files = json.loads(stream.readline())
    assert status == 0, errors
    unpack(files, shared)


def serve(root, shared):
    [compiler, *words], folder, outputs, files = json.loads(sys.stdin.readline())
    unpack(files, shared)
    folder = folder if Path(folder).is_relative_to(shared) else shared
    for path in folder, outputs:
        Path(path).mkdir(parents=True, exist_ok=True)

    def in_root(word):
        option, slash, path = word.partition("/")
        is_systems = option in ("", "-I", "-L") and path.startswith(("usr/", "lib/", "opt/"))
        return (
            f"{option}{root}/{path}" if slash and is_systems and Path(root, path).exists() else word
        )

    command = [*(word.format(root=root) for word in COMPILERS[compiler]), *map(in_root, words)]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    print(json.dumps([result.returncode, result.stderr, pack(Path(outputs).iterdir())]))


if __name__ == "__main__":
    serve(*sys.argv[1:])
