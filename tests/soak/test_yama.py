"""keepers and attach under each level of Yama, in a virtual machine whose kernel has it."""

import re
import shutil
from pathlib import Path

from harness import LIBRARIES, MEMWHY, build, execute, succeed

INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc; mount -t devtmpfs dev /dev; chmod 1777 /tmp; chmod 755 /; cd /tmp
run_as() { id=$1; shift; /bin/become --reuid=$id --regid=$id --clear-groups "$@"; }
sleep 600 | run_as 1000 /bin/target cache &
sleep 5
for level in 0 1 2 3; do
    echo $level > /proc/sys/kernel/yama/ptrace_scope
    for user in 1000 0; do
        for command in keepers "attach -q --for=0.1 -o $user.mwhy"; do
            answer=$(run_as $user /bin/memwhy $command $(pidof target) 2>&1)
            echo "RESULT $level $user ${command%% *} $? $(echo "$answer" | head -n 1)"
        done
    done
done
poweroff -f
"""


def make_root_folder():
    programs = [MEMWHY, build("attach/target.c"), shutil.which("busybox")]
    programs.append(shutil.copy(shutil.which("setpriv"), "become"))  # busybox has a lesser one
    for folder in "bin", "lib", "proc", "dev", "tmp":
        Path("root", folder).mkdir(parents=True)
    for program in programs:
        shutil.copy(program, "root/bin")
        for library in re.findall(r"(/\S+) \(0x", execute(["ldd", program]).stdout):
            Path(f"root{library}").parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(library, f"root{library}")
    shutil.copy(LIBRARIES / "libmemwhy-probe.so", "root/lib")
    Path("root/init").write_text(INIT)
    Path("root/init").chmod(0o755)
    succeed(["sh", "-c", "find . | busybox cpio -o -H newc -R 0:0 > ../initrd"], cwd="root")


def test_each_level_is_named():
    make_root_folder()
    kernel = max(Path("/boot").glob("vmlinuz-*"))
    machine = ["qemu-system-x86_64", "-m", "1024", "-nographic", "-no-reboot", "-nic", "none"]
    words = "console=ttyS0 quiet panic=-1"
    console = succeed([*machine, "-kernel", kernel, "-initrd", "initrd", "-append", words])
    results = re.findall(r"RESULT (\d) (\w+) (\w+) (\d+) ?(.*)", console)
    assert len(results) == 16, console
    for level, user, command, status, text in results:
        if level == "0" or (user == "0" and level != "3"):
            assert status == "0" and (command == "attach" or "kept keeps" in text), text
        elif level == "3":
            assert status == "2" and "Yama forbids all tracing" in text, text
        else:
            assert status == "2" and f"ptrace_scope is {level}); run memwhy as root" in text, text
