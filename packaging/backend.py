"""The build backend for pip: scikit-build-core, with a choice of where the libraries come from.

By default the wheel is for this machine, and links its libraries. With the setting `portable=true`,
or if those are missing, it is built with the tools of toolchain.py and carries what it needs.
The setting `processor=aarch64` makes such a wheel on a machine of another kind.
"""

from __future__ import annotations

import os
import platform
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from scikit_build_core import build
from scikit_build_core.build import (
    build_sdist,
    get_requires_for_build_sdist,
    get_requires_for_build_wheel,
)
from toolchain import PLATFORMS, Toolchain

__all__ = [
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
]

HEADERS = ["elfutils/libdw.h", "zstd.h", "zlib.h", "jansson.h", "expat.h", "CL/cl.h"]
MISSING = """memwhy: building from source needs a C compiler, pkg-config, and the development
files of elfutils, libiberty, zstd, zlib, Jansson, Expat and OpenCL. Some are missing. Either
  - put micromamba on the PATH, and this build will fetch them without root, or
  - run `scripts/install-packages build` from the source, on Debian or Ubuntu."""


def has_own_libraries() -> bool:
    compiler = os.environ.get("CC", "cc").split()
    if not shutil.which(compiler[0]) or not shutil.which("pkg-config"):
        return False
    program = "".join(f"#include <{header}>\n" for header in HEADERS) + "int main(void) {}\n"
    command = [*compiler, "-xc", "-", "-o", os.devnull, "-liberty"]
    return subprocess.run(command, input=program.encode(), capture_output=True).returncode == 0


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, Any] | None = None,
    metadata_directory: str | None = None,
) -> str:
    settings = dict(config_settings or {})
    processor = settings.pop("processor", platform.machine())
    if processor not in PLATFORMS:
        raise SystemExit(f"memwhy runs on {' and '.join(PLATFORMS)}, not on {processor}")
    is_portable = settings.pop("portable", "") == "true" or processor != platform.machine()
    if not is_portable and has_own_libraries():
        return build.build_wheel(wheel_directory, settings, metadata_directory)
    if not shutil.which("micromamba"):
        raise SystemExit(MISSING)
    with tempfile.TemporaryDirectory() as scratch:
        toolchain, bundle = Toolchain(Path(scratch), processor), Path(scratch, "bundle")
        toolchain.gather_bundle(bundle)
        os.environ.update(toolchain.environment())
        for name, value in toolchain.cmake_settings().items():
            settings[f"cmake.define.{name}"] = value
        settings["cmake.define.MEMWHY_BUNDLE"] = str(bundle)
        return build.build_wheel(wheel_directory, settings, metadata_directory)
