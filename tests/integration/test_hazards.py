"""The program must behave as it does without memwhy, whatever it does."""

import os
import resource
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import (
    BUILD,
    IS_X86,
    MEMWHY,
    PAGE,
    RECORDING,
    build,
    domain,
    execute,
    flat,
    functions,
    kinds,
    needs_build,
    read,
    record,
    run,
    run_command,
    sites_in,
    succeed,
    total,
)


def test_errno_descriptors_threads_and_signals_are_untouched():
    program = build("errno.c", "-ldl")
    assert run(program).stdout == succeed([program])


def test_ignored_and_blocked_signals_and_closed_streams_are_inherited():
    prepare = "$SIG{$_} = 'IGNORE' for qw(CHLD INT PIPE); close STDIN; $^F = 0; "
    prepare += "sigprocmask(SIG_BLOCK, POSIX::SigSet->new(SIGUSR1)); POSIX::close(0); exec @ARGV"
    prefix = ["perl", "-MPOSIX", "-e", prepare, "--"]
    for show in ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"], ["ls", "/proc/self/fd"]:
        assert succeed(prefix + run_command(*show)) == succeed(prefix + show)


def test_input_and_output_belong_to_the_program():
    result = run("sh", "-c", "cat; echo err >&2; exit 42", input="in\n")
    assert (result.returncode, result.stdout) == (42, "in\n")
    assert result.stderr.startswith("err\nMemory stays small (clean)")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGUSR1])
def test_a_signal_to_memwhy_reaches_the_program(number):
    script = f"$SIG{{{number.name[3:]}}} = sub {{ exit 9 }}; $| = 1; print qq(ready\\n); sleep 60"
    with subprocess.Popen(run_command("perl", "-e", script), stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert process.wait(30) == 9


@pytest.mark.parametrize(
    "name", ["closes_descriptors", "loader_lock", "small_stack", "signal_storm"]
)
def test_hazard(name):
    answer = record(build(f"{name}.c"))
    assert total(domain(answer), "target") == 1234
    assert kinds(answer) == ["peak"]


def test_a_program_without_a_free_descriptor_has_its_names():
    assert total(domain(record(build("no_descriptors.c"))), "target") == 1234


def test_fork_while_threads_allocate():
    answer = record(build("fork_storm.c"))
    children = [domain(answer, process=number)["live_bytes"] for number in range(1, 151)]
    assert children == [1234] * 150
    assert total(domain(answer), "target") == 0
    assert kinds(answer) == ["peak"]


def test_coroutines():
    heap = domain(record(build("coroutines.c")))
    assert total(heap, "coroutine", "allocations") == 2000
    assert functions(*sites_in(heap, "target")) == ["target", "on_bare_stack", "run_on"]


@pytest.mark.parametrize("who", ["child", "thread"])
def test_coroutine_stacks_without_guard_pages(who):
    assert (
        total(domain(record(build("bare_stacks.c"), who), process=-1), "target", "allocations") == 3
    )


def test_signal_frames():
    sites = sites_in(domain(record(build("signal_frames.c"))), "target")
    assert len(sites) == 2
    assert all({"handler", "interrupted", "main"} <= set(functions(site)) for site in sites)


def test_generated_code():
    # With a link register, only a frame pointer says where the caller of such code has its frame.
    program = build("generated_code.c", *([] if IS_X86 else ["-fno-omit-frame-pointer"]))
    sites = sites_in(domain(record(program)), "target")
    assert sorted(functions(site)[:4] for site in sites) == [
        ["target", "[generated code]"],
        ["target", "[generated code]", "call_generated", "main"],
    ]


def test_20000_short_threads():
    answer = record(build("short_threads.c"))
    heap = domain(answer)
    assert total(heap, "work") == total(heap, "target") == 200_000
    assert total(heap, "while_exiting", "allocations") == 20_000
    assert answer["processes"][0]["peak_resident_bytes"] < 16e6


def test_recursion_20000_deep():
    assert run(build("recursion.c")).returncode == 0
    heap = domain(read("--top=5"))
    assert heap["peak_bytes"] == 200_000
    assert functions(heap["sites"][0]) == ["target", *["descend"] * 1023, "[deeper frames]"]


def test_a_constructor_that_runs_before_the_probes():
    library = build("early_library.c", "-shared", "-fPIC")
    answer = record(build("spike.c", "-Wl,--no-as-needed", library))
    assert total(domain(answer), "target") == 1234
    assert total(domain(answer, "mmap"), "early") == 4096


def test_blocks_from_a_deepbind_library_can_be_freed():
    library = build("plugin.c", "-shared", "-fPIC", "-DNAME=deep", "-DSIZE=100")
    heap = domain(record(build("loads_plugins.c", "-ldl"), library, env={"DEEPBIND": "1"}))
    assert heap["live_bytes"] == sum(site["live_bytes"] for site in heap["sites"]) < 100_000


def test_the_probe_does_not_call_the_programs_replacements_for_libc():
    answer = record(build("replaces_libc.c", "-rdynamic", "-fno-builtin"))
    assert total(domain(answer), "hold") == 5000


def test_a_program_built_with_address_sanitizer():
    answer = record(build("spike.c", "-fsanitize=address"), env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert total(domain(answer), "spike", "peak_bytes") == (5 << 20) + 1


@pytest.mark.parametrize("size", [100, 1 << 20])
def test_a_limit_on_address_space(size):
    program, limits = build("exhausts.c"), {resource.RLIMIT_AS: 300 << 20}
    plain = int(execute([program, size], limits=limits).stdout)
    result = run(program, size, limits=limits)
    assert result.returncode == 3
    assert int(result.stdout) > plain * (0.75 if size == 100 else 0.98)
    answer = read()
    assert total(domain(answer), "fill") >> 20 == pytest.approx(int(result.stdout), abs=2)
    assert answer["verdict"] == "retained"


def test_a_limit_on_file_size():
    result = run(build("many_stacks.c"), limits={resource.RLIMIT_FSIZE: 200_000})
    assert (result.returncode, result.stdout) == (0, "done\n")
    assert "could not grow (File too large)" in flat(result.stderr)
    heap = domain(read())
    stdout_buffer = min(PAGE, 8192)
    assert total(heap, "fan_out") + total(heap, "[not recorded]") == 655_360 + stdout_buffer
    assert total(heap, "fan_out") > 0


@needs_build
def test_a_full_table_keeps_the_totals():
    program = build("many_stacks.c", "-DDEPTH=12")
    whole = domain(record(program))
    Path("bin").mkdir()
    Path("lib").mkdir()
    shutil.copy(MEMWHY, "bin")
    shutil.copy(BUILD / "tests/libsmall-tables.so", "lib/libmemwhy-probe.so")
    result = execute(["bin/memwhy", *run_command(program)[1:]])
    assert (result.returncode, result.stdout) == (0, "done\n")
    assert "more stacks than a recording holds" in flat(result.stderr)
    heap = domain(read())
    assert all(heap[key] == whole[key] for key in ["peak_bytes", "live_bytes", "allocations"])
    assert 0 < total(heap, "fan_out") < total(whole, "fan_out")


@pytest.mark.parametrize(
    "size, message",
    [("400k", "could not grow (No space left"), ("32k", "could not start a ledger")],
)
def test_a_full_disk(size, message):
    if execute(["unshare", "-rm", "true"]).returncode:
        pytest.skip("no mount namespace for a small disk")
    if int(size[:-1]) << 10 < PAGE:
        pytest.skip("no disk is that small with pages of this size")
    Path("disk").mkdir()
    script = f'mount -t tmpfs -o size={size} none disk && cd disk && "$@" && cp -r . ../copy'
    result = execute(
        ["unshare", "-rm", "sh", "-c", script, "sh", *run_command(build("many_stacks.c"))]
    )
    assert (result.returncode, result.stdout) == (0, "done\n")
    assert message in flat(result.stderr)
    assert "incomplete" in kinds(read(recording=f"copy/{RECORDING}"))


@pytest.mark.parametrize("launcher", [[], ["sh", "-c", '"$0"; exit $?'], ["env"]])
def test_a_static_program(launcher):
    result = run(*launcher, build("many_stacks.c", "-static"))
    assert (result.returncode, result.stdout) == (0, "done\n")
    assert "many_stacks is statically linked" in flat(result.stderr)
    assert "static-program" in kinds(read())


def test_a_setuid_program():
    if os.getuid() == 0:
        with tempfile.TemporaryDirectory() as folder:
            program = shutil.copy(build("many_stacks.c"), folder)
            os.chown(program, 65534, -1)
            os.chmod(program, 0o4755)
            result = run(program)
    else:
        result = run(shutil.which("mount"), "--version")
    assert result.returncode == 0
    assert "is setuid" in flat(result.stderr)


@pytest.mark.parametrize("flags", [(), ("-s",)])
def test_an_allocator_that_is_linked_in(flags):
    result = run(build("own_malloc.c", *flags))
    assert (result.returncode, result.stdout) == (0, "done\n")
    assert "own_malloc has its own allocator linked in" in flat(result.stderr)


def test_the_probe_links_libc_alone():
    dynamic = succeed(["readelf", "-d", BUILD / "lib" / "libmemwhy-probe.so"])
    needed = {line.split("[")[1].split(".")[0] for line in dynamic.splitlines() if "NEEDED" in line}
    assert needed - {"libpthread", "ld-linux-x86-64", "ld-linux-aarch64"} == {"libc"}


def test_memwhy_under_memwhy():
    inner = [MEMWHY, "run", "-o", "inner.mwhy", build("spike.c")]
    assert record(*inner)["processes"][0]["command"].startswith(MEMWHY)
    assert domain(read(recording="inner.mwhy"))["peak_bytes"] == (8 << 20) + 1
