"""Allocators that bypass malloc, workers that allocate for others, and stripped programs."""

import ctypes
import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from harness import (
    MEMWHY,
    RECORDING,
    ROOT,
    build,
    domain,
    execute,
    flat,
    functions,
    kinds,
    line_of,
    needs_x86,
    read,
    record,
    report,
    run,
    sites_in,
    succeed,
    system_library,
    total,
)

MIB = 1 << 20
KEPT = {"taken": 300 * 1001, "resized": 300 * 20002, "plain": 300 * 1003}
FREED = ["given_back", "freed_plainly", "freed_by_size", "resized_plainly"]
LINKINGS = {
    "shared jemalloc": ("-ljemalloc",),
    "shared mimalloc": ("-DMIMALLOC", "-lmimalloc"),
    "static jemalloc": ("-l:libjemalloc_pic.a", "-lm", "-lstdc++"),
}


def memwhy(command, *words, **options):
    return execute([MEMWHY, command, "-o", RECORDING, *words], **options)


def mixing_program(linking):
    """It frees with free() what the allocator's own functions gave."""
    symbols = ["nm", "-D", "--defined-only"]
    if "mimalloc" in linking and " malloc\n" not in succeed(
        [*symbols, system_library("libmimalloc.so")]
    ):
        pytest.skip("this mimalloc was built not to replace malloc")
    return build("allocators/direct.c", *LINKINGS[linking])


@pytest.mark.parametrize("linking", LINKINGS)
def test_an_allocator_that_is_also_malloc(linking):
    answer = record(mixing_program(linking))
    heap = domain(answer)
    assert {name: total(heap, name) for name in KEPT} == KEPT
    for name in "given_back", "freed_plainly":
        assert (total(heap, name), total(heap, name, "allocations")) == (0, 15_000)
    assert "own-allocator" not in kinds(answer)


@pytest.mark.parametrize("linking", ["shared jemalloc", "shared mimalloc"])
def test_check_finds_its_leaks(linking):
    memwhy("check", mixing_program(linking))
    process = read()["processes"][0]
    assert process["errors"] == []
    assert {functions(leak)[1] for leak in process["leaks"]["records"]} >= {*KEPT}
    assert not {functions(leak)[1] for leak in process["leaks"]["records"]} & {*FREED}


def test_a_free_lists_links_hide_no_leak():
    Path("job.c").write_text(
        "#include <mimalloc.h>\nvoid *volatile kept, *volatile lost;\n"
        "int main() { kept = mi_malloc(1000);\n"
        "  for (int i = 0; i < 30; i++) lost = mi_zalloc_small(8), lost = mi_malloc(1000); }"
    )
    memwhy("check", build(Path("job.c").absolute(), "-lmimalloc"))
    assert read()["processes"][0]["leaks"]["definitely_lost_bytes"] >= 28 * 1008


@pytest.fixture(scope="module")
def prefixed_jemalloc(tmp_path_factory):
    """jemalloc under the names that Rust's crate gives it, and the flags that call it so."""
    folder = tmp_path_factory.mktemp("jemalloc")
    names = ["malloc", "free", "calloc", "realloc", "mallocx", "rallocx", "sdallocx"]
    renames = [f"--redefine-sym={name}=_rjem_{name}" for name in names]
    renames += [f"--localize-symbol={name}" for name in ["posix_memalign", "aligned_alloc"]]
    succeed(["objcopy", *renames, system_library("libjemalloc_pic.a"), folder / "renamed.a"])
    return (*(f"-D{name}=_rjem_{name}" for name in names), folder / "renamed.a", "-lm")


@pytest.mark.parametrize("option", ["--quiet", "--sample"])
def test_an_allocator_that_is_linked_in(prefixed_jemalloc, option):
    assert memwhy("run", option, build("allocators/direct.c", *prefixed_jemalloc)).returncode == 0
    found = domain(read(), "heap:jemalloc")
    if option == "--sample":
        assert total(found, "resized") == pytest.approx(KEPT["resized"], rel=0.6)
    else:
        assert {name: total(found, name) for name in KEPT} == KEPT
        assert found["live_bytes"] == sum(KEPT.values())


def test_without_patching_the_report_says_what_it_missed(prefixed_jemalloc):
    memwhy("run", "--no-patching", build("allocators/direct.c", *prefixed_jemalloc))
    answer = read()
    assert (answer["verdict"], "own-allocator" in kinds(answer)) == ("unknown", True)
    assert "heap:jemalloc" not in [found["name"] for found in answer["processes"][0]["domains"]]


@pytest.mark.parametrize(
    ("command", "flags", "is_seen"),
    [("check", [], True), ("check", ["-s"], False), ("run", [], True), ("run", ["-DEAGER"], False)],
)
def test_an_allocator_in_an_extension(prefixed_jemalloc, command, flags, is_seen):
    source = "allocators/extension.c"
    hidden = "-Wl,--exclude-libs=ALL"
    extension = build(source, "-DEXTENSION", "-shared", "-fPIC", hidden, *flags, *prefixed_jemalloc)
    env = {"GLIBC_TUNABLES": "glibc.rtld.optional_static_tls=16384"}  # for Debian's jemalloc
    assert memwhy(command, build(source), extension, env=env).returncode == 0
    answer = read()
    assert ("heap:jemalloc" in [d["name"] for d in answer["processes"][0]["domains"]]) == is_seen
    assert is_seen or (answer["verdict"], "own-allocator" in kinds(answer)) == ("unknown", True)


def test_rust_over_mimalloc():
    result = memwhy("check", build("allocators/forgets.rs"))
    assert read()["verdict"] == "leak"
    assert f"forgets.rs:{line_of('allocators/forgets.rs', 'the lost one')}" in flat(result.stderr)


@needs_x86
def test_instructions_have_the_sizes_that_objdump_gives():
    listing = succeed(["objdump", "-d", "--insn-width=16", system_library("libjemalloc.so.2")])
    codes = sorted({code.replace(" ", "") for code in re.findall(r":\t([\da-f ]+)\t\w", listing)})
    decoder = build("decodes.c", "-D_GNU_SOURCE", f"-I{ROOT}/src")
    sizes = list(map(int, succeed([decoder], input="\n".join(codes) + "\n").split()))
    assert len(sizes) == len(codes) > 10_000
    assert [code for code, size in zip(codes, sizes) if size not in (0, len(code) // 2)] == []
    assert sizes.count(0) < len(sizes) / 1000


def test_pages_of_a_reservation_are_charged_to_the_code_that_touches_them():
    answer = record(build("allocators/reserves.c"), "leak")
    found = domain(answer, "heap:reserved")
    assert answer["verdict"] == "growing"
    assert found["live_bytes"] == pytest.approx(200 * MIB, rel=0.05)
    assert total(found, "handle_request") == pytest.approx(found["live_bytes"])
    assert "charged to handle_request (reserves.c:" in flat(report())


def test_on_one_processor_no_pages_are_charged_to_a_sleep():
    one = ["taskset", "-c", min(os.sched_getaffinity(0))]
    succeed([*one, MEMWHY, "run", "-o", RECORDING, build("allocators/reserves.c"), "leak"])
    found = domain(read(), "heap:reserved")
    assert found["live_bytes"] > 100 * MIB and total(found, "usleep") == 0


def test_a_reservation_that_stops_growing():
    answer = record(build("allocators/reserves.c"), "reuse")
    assert answer["verdict"] == "clean" and "reserved-pages" in kinds(answer)


def workers():
    return build("allocators/pool_of_workers.c", "-g0", "-shared", "-fPIC", name="libworkers.so")


def asking_lines(heap, size, file):
    lines = {}
    for site in sites_in(heap, "serve"):
        assert functions(site)[0] == "serve" and "on_behalf" not in site["stack"][0]
        if site["live_bytes"] % size == 0:
            asker = next(frame for frame in site["stack"] if frame.get("on_behalf"))
            assert asker["file"].endswith(file)
            lines[asker["line"]] = site["live_bytes"]
    return lines


def test_a_worker_allocates_for_the_line_that_asked():
    source = "allocators/pool_of_workers.c"
    heap = domain(record(build(source, "-DCLIENT", workers())))
    assert asking_lines(heap, 200002, source) == {line_of(source, "for the large"): 20 * 200002}
    assert asking_lines(heap, 100003, source) == {line_of(source, "for the small"): 20 * 100003}


def test_a_worker_allocates_for_a_python_line():
    Path("job.py").write_text(
        f"import ctypes\nlibrary = ctypes.CDLL('{workers()}')\nfor _ in range(100):\n"
        "    library.have_made(1001)\n    library.have_made(300007)\n"
    )
    answer = record(sys.executable, "job.py")
    assert asking_lines(domain(answer), 300007, "job.py") == {5: 100 * 300007}
    assert "A worker thread, on behalf of <module> (job.py:5), has gathered" in flat(report())


def places_in(text):
    return re.findall(r"^ +(\S+ MiB|\S+ KiB) +\S+% +(stripped\+0x\w+)$", text, re.M)


def test_a_stripped_program_is_grouped_by_function():
    program = build("allocators/stripped.c", "-s")
    [(size, helper)] = places_in(run(program).stderr)
    assert size == "5.72 MiB"
    callers = places_in(memwhy("run", "--alloc-fn", helper, program).stderr)
    assert [size for size, _ in callers] == ["4.77 MiB", "976.6 KiB"]


def servers(port):
    return {
        "DEBUGINFOD_URLS": f"http://127.0.0.1:{port}",
        "DEBUGINFOD_CACHE_PATH": os.path.abspath("cache"),
        "no_proxy": "127.0.0.1",
    }


def test_names_come_from_debuginfod():
    if not hasattr(ctypes.CDLL("libdebuginfod.so.1"), "curl_easy_init"):
        pytest.skip("this libdebuginfod was built as a dummy")
    program = build("allocators/stripped.c", "-Wl,--build-id")
    build_id = re.search(r"Build ID: (\w+)", succeed(["readelf", "-n", program]))[1]
    Path("site/buildid", build_id).mkdir(parents=True)
    shutil.copy(program, Path("site/buildid", build_id, "debuginfo"))
    succeed(["strip", "-o", "stripped", program])
    command = [sys.executable, "-um", "http.server", "-b127.0.0.1", "-dsite", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            port = re.search(r"port (\d+)", server.stdout.readline())[1]
            assert (
                "obtain"
                not in run("./stripped", env={**servers(port), "DEBUGINFOD_URLS": ""}).stderr
            )
            assert re.search(r"obtain +stripped.c:\d", run("./stripped", env=servers(port)).stderr)
        finally:
            server.kill()


def test_a_silent_server_is_given_up():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        program = build("allocators/stripped.c", "-s")
        assert places_in(run(program, env=servers(silent.getsockname()[1]), timeout=60).stderr)
