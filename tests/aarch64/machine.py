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
# As on Grace: signed return addresses, BTI, and SVE of 128 bits. The real cipher is slow to emulate.
PROCESSOR = "max,pauth-impdef=on,sve128=on,sme=off"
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
        "MEMWHY_TESTS": "ON",
        "MEMWHY_WERROR": "ON",
    }
    options = [f"-D{name}={value}" for name, value in settings.items()]
    os.environ["PKG_CONFIG_SYSROOT_DIR"] = str(root)
    os.environ["PKG_CONFIG_LIBDIR"] = f"{root}/usr/lib/aarch64-linux-gnu/pkgconfig"
    run("cmake", "-S", CHECKOUT, "-B", tree, *options, "--log-level=WARNING")
    targets = ["product", "crosscheck", "plain-tests"] if is_short else ["all"]
    run("cmake", "--build", tree, "-j", JOBS, "--target", *targets, "--", "-s")
    return tree


def make_checkout_disk(tree, job, scratch):
    folder = scratch / "checkout"
    ignored = shutil.ignore_patterns(
        ".*", "build", "CMakeFiles", "__pycache__", "lib*-*sanitized.a"
    )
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
            *(
                "-append",
                f'quiet loglevel=1 panic=-1 mitigations=off init_on_alloc=0 CHECKOUT="{CHECKOUT}"',
            ),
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--short", action="store_true", help="a few tests of each part")
    parser.add_argument(
        "--large-pages", action="store_true", help="build a kernel for 64 KiB pages"
    )
    parser.add_argument("--shell", metavar="COMMANDS", help="run these instead of the tests")
    options, for_pytest = parser.parse_known_args()
    root = prepare(options.short)
    tree = cross_build(root, options.short)
    commands = options.shell
    return boot(root, tree, options.large_pages, commands)


if __name__ == "__main__":
    sys.exit(main())
