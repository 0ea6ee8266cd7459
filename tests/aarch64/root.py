"""The root folder of the emulated machine: this machine's Debian release, for arm64."""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
CHECKOUT = HERE.parents[1]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "memwhy/aarch64"

PACKAGES = """
    linux-image-cloud-arm64 busybox-static base-files base-passwd libc-bin libc6-dev bash dash
    coreutils findutils grep sed gawk util-linux procps binutils gzip zstd sqlite3 perl python3
    python3-dev libdw-dev libelf-dev libiberty-dev libzstd-dev zlib1g-dev libjansson-dev
    libexpat1-dev opencl-c-headers libcmocka-dev libjemalloc-dev libmimalloc-dev g++""".split()
MORE_PACKAGES = """
    gdb valgrind libc6-dbg strace git make cmake libtcmalloc-minimal4 libdebuginfod1 mount tar file
    diffutils xz-utils pocl-opencl-icd ocl-icd-opencl-dev golang-go nodejs openmpi-bin
    libopenmpi-dev zsh python3-venv""".split()
TOOLS = ("pytest", "pytest-xdist", "jsonschema", "numpy", "greenlet")
MORE_TOOLS = ("ipykernel", "ipython", "jupyter_client", "memray", "py-spy", "pystack", "auditwheel")
MORE_PYTHONS = ("3.9", "3.10", "3.12", "3.13", "3.14")
RUST = CACHE / "rust"  # a cross compiler, which stays outside

# What the packages' own scripts would have made.
LINKS = {
    "usr/bin/awk": "gawk",
    "usr/bin/cc": "gcc",
    "usr/bin/c++": "g++",
    "usr/bin/mpirun": "mpirun.openmpi",
    "usr/bin/mpicc": "mpicc.openmpi",
    "etc/passwd": "../usr/share/base-passwd/passwd.master",
    "etc/group": "../usr/share/base-passwd/group.master",
}


def run(*command, **options):
    return subprocess.run([str(word) for word in command], check=True, **options)


def make_disk(folder, image, size):
    image.unlink(missing_ok=True)
    options = ["-q", "-t", "ext4", "-O", "^has_journal,^metadata_csum", "-b", "4096"]
    run("/sbin/mke2fs", *options, "-d", folder, image, size, stdout=subprocess.DEVNULL)


def install_tools(root, tools):
    version = (root / "usr/bin/python3").resolve().name.removeprefix("python")
    folder = root / f"usr/local/lib/python{version}/dist-packages"
    platforms = ("manylinux_2_28", "manylinux2014")
    run(
        *(sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", "--target", folder),
        *("--only-binary=:all:", "--python-version", version),
        *(f"--platform={platform}_aarch64" for platform in platforms),
        *("--constraint", CHECKOUT / "tests/requirements.txt", *tools),
    )
    for script in (folder / "bin").iterdir():
        first_line, _, rest = script.read_bytes().partition(b"\n")
        if first_line.startswith(b"#!"):
            script.write_bytes(b"#!/usr/bin/python3\n" + rest)
    shutil.copytree(folder / "bin", root / "usr/bin", dirs_exist_ok=True)
    # Bytecode is the same on every processor, and is slow to make under emulation.
    compile_all = ["/usr/bin/python3", "-m", "compileall", "-qq", "-j0", "-s", root, "-p", "/"]
    subprocess.run([*compile_all, folder, root / f"usr/lib/python{version}"], check=False)


def install_python(root, version):
    prefix = f"opt/python{version}"
    create = ["micromamba", "create", "-q", "-y", "--platform", "linux-aarch64", "--no-pyc"]
    places = ["-p", root / prefix, "--relocate-prefix", f"/{prefix}"]
    if subprocess.run([*create, *places, "-c", "conda-forge", f"python={version}"]).returncode:
        print(f"There is no Python {version} for AArch64, so its tests will be skipped")
        return
    (root / f"usr/bin/python{version}").symlink_to(f"/{prefix}/bin/python{version}")


def prepare(is_short):
    """Returns the folder, beside which lies a disk with the same files."""
    root = CACHE / ("small" if is_short else "full")
    inputs = Path(__file__).read_bytes() + (CHECKOUT / "tests/requirements.txt").read_bytes()
    stamp, wanted = root.with_suffix(".stamp"), hashlib.sha256(inputs).hexdigest()
    if stamp.exists() and stamp.read_text() == wanted:
        return root
    print(f"Installing an AArch64 system into {root}", flush=True)
    stamp.unlink(missing_ok=True)
    shutil.rmtree(root, ignore_errors=True)
    run(CHECKOUT / "scripts/debian-arm64", root, *PACKAGES, *([] if is_short else MORE_PACKAGES))
    for link, target in LINKS.items():
        (root / link).symlink_to(target)
    (root / "etc/hosts").write_text("127.0.0.1 localhost\n")
    install_tools(root, TOOLS if is_short else TOOLS + MORE_TOOLS)
    for version in () if is_short else MORE_PYTHONS:
        install_python(root, version)
    if not is_short and not RUST.exists():
        rust = ["rust=1.94", "rust-std-aarch64-unknown-linux-gnu"]
        run("micromamba", "create", "-q", "-y", "-p", RUST, "-c", "conda-forge", *rust)
    make_disk(root, root.with_suffix(".img"), "16G")
    stamp.write_text(wanted)
    return root
