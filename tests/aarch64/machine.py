"""Cross-builds memwhy for AArch64, and runs its tests in a whole emulated machine.

QEMU's user mode would not do, since it has no ptrace. Other arguments go to pytest.
"""

import argparse
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import compiler
from root import CACHE, CHECKOUT, HERE, make_disk, prepare, run

BUILD = CHECKOUT / "build/aarch64"
JOBS = min(os.cpu_count(), 8)
# As on Grace: signed return addresses, BTI, and SVE of 128 bits. QEMU's own cipher is the faster.
PROCESSOR = "max,pauth-impdef=on,sve128=on,sme=off"
# Without random addresses, QEMU keeps its translations from one process to the next.
KERNEL_OPTIONS = "quiet loglevel=1 panic=-1 norandmaps mitigations=off init_on_alloc=0"
MODULES = "virtio_ring virtio virtio_mmio virtio_blk failover net_failover virtio_net".split()


def cross_build(root, is_short):
    tree = BUILD / root.name
    settings = {
        "CMAKE_SYSTEM_NAME": "Linux",
        "CMAKE_SYSTEM_PROCESSOR": "aarch64",
        "CMAKE_C_COMPILER": "aarch64-linux-gnu-gcc",
        "CMAKE_FIND_ROOT_PATH_MODE_PROGRAM": "NEVER",
        "CMAKE_SYSROOT": root,
        "CMAKE_CROSSCOMPILING_EMULATOR": f"qemu-aarch64;-L;{root}",
        "CMAKE_RULE_MESSAGES": "OFF",
        "MEMWHY_TESTS": "ON",
        "MEMWHY_WERROR": "ON",
    }
    options = [f"-D{name}={value}" for name, value in settings.items()]
    os.environ["PKG_CONFIG_SYSROOT_DIR"] = str(root)
    os.environ["PKG_CONFIG_LIBDIR"] = f"{root}/usr/lib/aarch64-linux-gnu/pkgconfig"
    run("cmake", "-S", CHECKOUT, "-B", tree, *options, "--log-level=WARNING")
    targets = ["product", "crosscheck", "plain-tests"]
    targets += [] if is_short else ["small-tables", "debug-probe", "debug-check", "probe-internals"]
    quiet = {**os.environ, "MAKEFLAGS": "-s"}
    run("cmake", "--build", tree, "-j", JOBS, "--target", *targets, env=quiet)
    return tree


def make_checkout_disk(tree, job, scratch):
    folder = scratch / "checkout"
    ignored = shutil.ignore_patterns(".*", "build", "CMakeFiles", "__pycache__", "*sanitized*")
    shutil.copytree(CHECKOUT, folder, symlinks=True, ignore=ignored)
    for built in filter(Path.exists, [tree, CHECKOUT / "build/dist"]):
        shutil.copytree(built, folder / built.relative_to(CHECKOUT), symlinks=True, ignore=ignored)
    (folder / "job").write_text(job)
    make_disk(folder, scratch / "checkout.img", "2G")
    shutil.rmtree(folder)
    return scratch / "checkout.img"


def make_initrd(root, has_modules, scratch):
    folder = scratch / "initrd"
    for name in "bin", "dev", "modules", "root":
        (folder / name).mkdir(parents=True)
    shutil.copy(root / "bin/busybox", folder / "bin")
    shutil.copy(HERE / "init", folder)
    for number, name in enumerate(MODULES if has_modules else []):
        for module in root.glob(f"lib/modules/*/kernel/**/{name}.ko*"):
            shutil.copy(module, folder / f"modules/{number}.ko")
    run("sh", "-c", "find . | cpio --quiet -o -H newc -R 0:0 > ../initrd.cpio", cwd=folder)
    return scratch / "initrd.cpio"


def kernel_with_large_pages():
    image = CACHE / "kernel-64k"
    if not image.exists():
        run(CHECKOUT / "scripts/install-packages", "kernel")
        print(f"Building {image}", flush=True)
        run(HERE / "build-kernel", image)
    return image


def boot(root, tree, has_large_pages, commands):
    """Runs shell commands in the checkout of a fresh machine, and returns their status."""
    with tempfile.TemporaryDirectory(prefix="memwhy-") as name:
        scratch = Path(name)
        job = f"""export PATH=/usr/local/bin:/usr/bin:/usr/sbin HOME=/root LANG=C.UTF-8 TERM=dumb
            export TMPDIR={scratch}/tmp MEMWHY_BUILD={shlex.quote(str(tree))} MEMWHY_EMULATED=1
            mkdir -p -m 1777 $TMPDIR
            echo "$(uname -mr), $(getconf GNU_LIBC_VERSION), pages of $(getconf PAGESIZE) bytes"
            {commands}"""
        (scratch / "tmp").mkdir()
        kernel = kernel_with_large_pages() if has_large_pages else max(root.glob("boot/vmlinuz-*"))
        server = shlex.join([sys.executable, compiler.__file__, str(root), f"{scratch}/tmp"])
        forwarding = "guestfwd=tcp:{}:{}-cmd:{}".format(*compiler.ADDRESS, server)
        command = [
            *("qemu-system-aarch64", "-machine", "virt,gic-version=3", "-cpu", PROCESSOR),
            *("-smp", str(JOBS), "-m", "8G", "-nographic", "-monitor", "none", "-no-reboot"),
            *("-kernel", kernel, "-initrd", make_initrd(root, not has_large_pages, scratch)),
            *("-append", f'{KERNEL_OPTIONS} CHECKOUT="{CHECKOUT}"'),
            *("-netdev", f"user,id=net,restrict=on,{forwarding}"),
            *("-device", "virtio-net-device,netdev=net"),
        ]
        # The last disk becomes the first.
        disks = [make_checkout_disk(tree, job, scratch), root.with_suffix(".img")]
        for number, disk in enumerate(disks):
            command += ["-drive", f"if=none,id=disk{number},format=raw,snapshot=on,file={disk}"]
            command += ["-device", f"virtio-blk-device,drive=disk{number}"]
        status = 1
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as machine:
            for line in machine.stdout:
                print(line.decode(errors="replace").rstrip(), flush=True)
                if ending := re.search(rb"The job has ended with status (\d+)", line):
                    status = int(ending[1])
        return status


def commands_for(options, for_pytest):
    pytest = ["pytest", "-p", "no:cacheprovider", "-n", str(JOBS), *for_pytest]
    if options.wheel:
        return shlex.join([*pytest, "tests/package"])
    pytest.append("--ignore=tests/integration/test_page.py")  # there is no browser
    if options.short:
        files = set(re.findall(r"^\w+\.py", (HERE / "short.txt").read_text(), re.M))
        pytest += [
            f"--only={HERE}/short.txt",
            *sorted(f"tests/integration/{name}" for name in files),
        ]
    elif not options.all:
        pytest.append(f"--without={HERE}/left-out.txt")
    # Two of the unit tests take longer than all the others.
    units = "test_[!f]* pool_cases" if options.short else "test_* pool_model pool_cases"
    return f"""(cd "$MEMWHY_BUILD/tests" && ls {units} | xargs -n 1 -P {JOBS} sh -c \\
            './$0 >$0.log 2>&1 && echo $0 passed || {{ cat $0.log; exit 1; }}')
        ATTACHES=4 TRIES=3 {shlex.join(pytest)}"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--short", action="store_true", help="the tests of short.txt")
    choice.add_argument("--all", action="store_true", help="also those of left-out.txt")
    choice.add_argument("--wheel", action="store_true", help="the tests of the wheel in build/dist")
    choice.add_argument("--shell", metavar="COMMANDS", help="these instead of the tests")
    parser.add_argument(
        "--small-pages",
        action="store_true",
        help="Debian's kernel with pages of 4 KiB, as for --short; not one built for 64 KiB",
    )
    options, for_pytest = parser.parse_known_args()
    root = prepare(options.short)
    tree = cross_build(root, options.short)
    commands = options.shell or commands_for(options, for_pytest)
    return boot(root, tree, not (options.short or options.small_pages), commands)


if __name__ == "__main__":
    sys.exit(main())
