"""Python frames, on every CPython that scripts/find-pythons finds."""

import itertools
import json
import re
import resource
import struct
import sys
from pathlib import Path

import pytest
from harness import (
    FREE_THREADED,
    MEMWHY,
    PROGRAMS,
    RECORDING,
    SUPPORTED,
    build,
    domain,
    execute,
    flat,
    functions,
    kinds,
    line_of,
    python_for,
    quickly_read,
    read,
    record,
    report,
    run,
    sites_in,
    succeed,
    total,
)


def python_frames(site):
    return [frame for frame in site["stack"] if frame.get("language") == "python"]


def site_of_size(heap, size):
    [site] = [
        site for site in heap["sites"] if site["allocated_bytes"] == site["allocations"] * size
    ]
    return site


def run_with(option, *command):
    return execute([MEMWHY, "run", "-o", RECORDING, option, "--", *command])


@pytest.mark.parametrize("version", SUPPORTED)
def test_bytes_by_line(version):
    heap = domain(record(python_for(version), PROGRAMS / "lines.py"))
    marks = re.findall(r"# mark: (\d+)", (PROGRAMS / "lines.py").read_text())
    assert marks
    header = 32 if version == "3.15" else 0  # there a bytearray keeps its data in a bytes
    for size in map(int, marks):
        sizes = (size, size + header)
        sites = [s for s in heap["sites"] if s["allocated_bytes"] / s["allocations"] in sizes]
        places = {(Path(f["file"]).name, f["line"]) for f in (python_frames(s)[0] for s in sites)}
        assert places == {("lines.py", line_of("lines.py", f"mark: {size}"))}, size

    assert functions(site_of_size(heap, 600_002 + header))[:3] == ["größe", "main", "<module>"]
    in_thread = [frame["function"] for frame in python_frames(site_of_size(heap, 400_002))]
    assert in_thread[:2] == ["in_thread", "run"] and "main" not in in_thread

    # C that calls Python that calls C: every frame in its place, and none of the interpreter's.
    callback = functions(site_of_size(heap, 700_002 + header))
    frames = site_of_size(heap, 700_002 + header)["stack"]
    names = ["libffi" if "libffi" in f.get("module", "") else f.get("function") for f in frames]
    wanted = ["compare", "libffi", "sort", "main"]
    assert [name for name, _ in itertools.groupby(n for n in names if n in wanted)][:4] == wanted
    assert not [name for name in callback if name.startswith("_PyEval")]

    for number in range(10):
        sites = [s for s in heap["sites"] if s["live_bytes"] == 10_000 + number]
        assert [python_frames(site)[0]["file"] for site in sites] == [f"made_{number}.py"]


@pytest.mark.parametrize("version", ["3.8", "3.14", "system"])
@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_multiprocessing(version, method):
    answer = record(python_for(version), PROGRAMS / "workers.py", method)
    [site] = [
        site
        for process in answer["processes"]
        for found in process["domains"]
        for site in found["sites"]
        if site["allocated_bytes"] == 5_000_001
    ]
    assert site["stack"][0]["line"] == line_of("workers.py", "in the worker")


@pytest.mark.parametrize("version", SUPPORTED)
def test_daemon_threads_at_shutdown(version):
    library = build("churns.c", "-shared", "-fPIC")
    for _ in range(3):
        result = run(python_for(version), PROGRAMS / "daemons.py", library)
        assert (result.returncode, result.stdout) == (0, "done\n")


@pytest.mark.parametrize("linking", ["shared", "static"])
def test_an_embedded_interpreter(linking):
    flags = succeed(
        [Path("/usr/bin/python3-config").resolve(), "--includes", "--ldflags", "--embed"]
    ).split()
    if linking == "static":
        flags = [re.sub(r"^-l(python.*)", r"-l:lib\1.a", flag) for flag in flags]
        flags += ["-rdynamic", "-no-pie", "-lexpat", "-lz"]
        if execute(["gcc", PROGRAMS / "embeds.c", *flags]).returncode:
            pytest.skip("this Python's static library is missing or incomplete")
    heap = domain(record(build("embeds.c", *flags)))
    sites = [site for site in heap["sites"] if "inside" in functions(site)]
    assert sum(site["allocated_bytes"] for site in sites) == 2 * 900_002
    wanted = ["inside", "<module>", "run_script", "main"]
    assert [name for name in functions(sites[0]) if name in wanted] == wanted


@pytest.mark.parametrize("version", FREE_THREADED)
@pytest.mark.parametrize("option", ["--quiet", "--python-objects"])
def test_free_threaded_builds(version, option):
    Path("job.py").write_text(
        "import threading, time\nkept = []\n"
        "def größe():\n    for _ in range(100):\n"
        "        kept.append(bytes(200_000))\n        time.sleep(0.002)\n"
        "thread = threading.Thread(target=größe)\nthread.start()\nthread.join()\n"
    )
    assert run_with(option, python_for(version), "job.py").returncode == 0
    answer = read()
    site = domain(answer, "heap:python")["sites"][0]
    assert answer["verdict"] == "growing" and site["peak_bytes"] == pytest.approx(2e7, rel=0.01)
    assert (site["stack"][0]["function"], site["stack"][0]["line"]) == ("größe", 5)
    assert "keepers" not in answer["processes"][0]


def test_an_evaluator_that_is_never_on_the_stack():
    """As where a tail-call build has inlined it. Here its symbol is made to name other code."""
    original = Path(python_for("3.14")).resolve()
    symbols = succeed(["nm", "-DS", original])

    def entry(name):
        return struct.pack(
            "<QQ",
            *(int(x, 16) for x in re.search(rf"(\w+) (\w+) T {name}$", symbols, re.M).groups()),
        )

    if "T _PyEval_EvalFrameDefault" not in symbols:
        pytest.skip("this Python has its evaluator in a library")
    changed = original.read_bytes().replace(
        entry("_PyEval_EvalFrameDefault"), entry("Py_GetCopyright")
    )
    Path("python3").write_bytes(changed)
    Path("python3").chmod(0o755)
    Path("job.py").write_text("def make():\n    return bytes(900_000)\nkept = make()\n")
    answer = record("./python3", "job.py", env={"PYTHONHOME": str(original.parents[1])})
    site = site_of_size(domain(answer), 900_033)
    assert [(f["function"], f["line"]) for f in site["stack"][:2]] == [("make", 2), ("<module>", 3)]


@pytest.mark.parametrize("option", ["--quiet", "--python-objects"])
def test_other_builds_fall_back_to_native_stacks(option):
    result = run_with(option, python_for("3.7"), "-c", "print(len(bytearray(10**7)))")
    assert (result.returncode, result.stdout) == (0, "10000000\n")
    assert "no-python-frames" in kinds(read())


def test_the_summary_shows_the_users_line_and_its_text():
    Path("job.py").write_text("import json\ntext = json.dumps(['x' * 1000] * 20000)  # here\n")
    summary = run(sys.executable, "job.py").stderr
    assert re.search(r"<module> +job.py:2\n.*: text = json.dumps", summary)
    Path("job.py").unlink()
    assert "text = json.dumps" in report()


def test_small_objects_are_counted_on_request():
    Path("job.py").write_text(
        "import os\nkept = [(n, -n) for n in range(1000, 101000)]\nos._exit(0)"
    )

    def blocks():
        sites = domain(read())["sites"]
        return sum(
            s["live_blocks"] for s in sites if s["stack"][0].get("file", "").endswith("job.py")
        )

    run(sys.executable, "job.py")
    assert blocks() < 100
    run_with("--python-objects", sys.executable, "job.py")
    assert blocks() == pytest.approx(300_000, abs=3000)


@pytest.mark.parametrize("version", ["3.8", "3.13"])
def test_the_interpreters_frames_on_request(version):
    run_with("--interpreter-frames", python_for(version), PROGRAMS / "lines.py")
    names = functions(site_of_size(domain(read("--top=200")), 100_002))
    assert names[names.index("plain") :].count("_PyEval_EvalFrameDefault") >= 1
    assert not {"plain", "main", "_PyEval_EvalFrameDefault"} & set(names[: names.index("plain")])


def test_memray_agrees_on_a_numpy_program():
    succeed([sys.executable, "-m", "memray", "run", "-o", "theirs", PROGRAMS / "arrays.py"])
    script = (
        "import collections, json, memray; sizes = collections.Counter()\n"
        "for r in memray.FileReader('theirs').get_high_watermark_allocation_records():\n"
        "    sizes[next((n for f, _, n in r.stack_trace() if f == 'build'), 0)] += r.size\n"
        "print(json.dumps(sizes))"
    )
    theirs = json.loads(succeed([sys.executable, "-c", script]))
    sites = domain(record(sys.executable, PROGRAMS / "arrays.py"))["sites"]
    for marker in ["np.zeros", "np.sort"]:
        line = line_of("arrays.py", marker)
        ours = sum(
            site["peak_bytes"]
            for site in sites
            if any((f["function"], f["line"]) == ("build", line) for f in python_frames(site))
        )
        assert ours == pytest.approx(theirs[str(line)], rel=0.001) and ours >= 16_000_000


LOOP = """import asyncio, decimal, email.message, json, unittest, xml.dom.minidom
kept = {{}}
for step in range(300):
    kept[{key}] = bytearray(300_000)
"""


@pytest.mark.parametrize(
    ("key", "verdict"), [("step", "growing"), ("step % 120", "clean"), ("0", "clean")]
)
def test_growth_is_told_from_a_cache_that_fills(key, verdict):
    Path("job.py").write_text(LOOP.format(key=key))
    summary = flat(run(sys.executable, "job.py").stderr)
    assert read()["verdict"] == verdict
    assert ("(job.py:4) has gathered 85.8" in summary) == (key == "step")


STAIRS = """kept = {}
for epoch in range(6):
    kept[epoch], scratch = bytes(20 << 20), bytes(2 << 20)
del scratch
"""


@pytest.mark.parametrize("ending", ["", "higher_peak = bytes(8 << 20)"])
def test_a_line_that_keeps_a_result_from_each_epoch_and_makes_temporaries(ending):
    Path("job.py").write_text(STAIRS + ending)
    summary = flat(run(sys.executable, "job.py").stderr)
    assert read()["verdict"] == "growing" and "(job.py:3) has gathered 12" in summary


ROWS = """import json
text = json.dumps([{"id": i, "name": f"row {i}"} for i in range(1000)])
"""


@pytest.mark.parametrize(
    ("code", "verdict", "sign"),
    [
        ("kept = [json.loads(text) for _ in range(200)]", "growing", None),
        (
            "file = open('rows', 'w+')\nfile.write(f\"[{','.join([text] * 200)}]\")\nfile.seek(0)\n"
            "kept = json.load(file)",
            "clean",
            "one-call",
        ),
        (
            "kept = [bytes(1 << 20) for _ in range(99)]\nfor _ in range(50): json.loads(text)",
            "clean",
            "loaded",
        ),
        (
            "kept = [bytes(1 << 20) for _ in range(99)]\nwhole = b''.join(kept)\ndel kept",
            "clean",
            "used-up",
        ),
    ],
)
def test_the_signs_of_growth_that_is_meant(code, verdict, sign):
    Path("job.py").write_text(ROWS + code)
    answer = record(sys.executable, "job.py")
    assert (answer["verdict"], answer["processes"][0]["growth"][0].get("sign")) == (verdict, sign)


def test_exit_handlers_are_no_later_work():
    Path("job.py").write_text(
        "import atexit, json\n"
        "atexit.register(json.dumps, [list(range(999))] * 300, indent=1)\n"
        "kept = [bytes(1 << 20) for _ in range(40)]\n"
    )
    assert record(sys.executable, "job.py")["verdict"] == "growing"


def test_imports_are_one_line():
    Path("job.py").write_text(
        "import asyncio\nimport unittest\nimport decimal\nmine = bytes(9_000_000)\n"
    )
    summary = run(sys.executable, "job.py").stderr
    assert summary.count("Python's imports") == 1 and "job.py:4" in summary
    assert "job.py:1" not in summary and "job.py:2" not in summary


def test_a_baseline_is_not_blamed_on_an_import():
    Path("job.py").write_text(
        "import asyncio, time\ntime.sleep(1)\nbytes(30_000_000)\ntime.sleep(1)\n"
    )
    summary = " ".join(run(sys.executable, "job.py").stderr.split())
    assert "lies a baseline" in summary and "job.py:1" not in summary


@pytest.mark.parametrize("kind", ["dicts", "bytes", "tuples"])
def test_unwinding_a_memory_error_is_no_retry(kind):
    program = [sys.executable, PROGRAMS / "growth/memory_error.py", kind]
    command = [MEMWHY, "run", "--python-objects", "-o", RECORDING, *program]
    result = execute(command, limits={resource.RLIMIT_AS: 200 << 20})
    assert read()["verdict"] == "retained" and "retry" not in result.stderr


@pytest.mark.parametrize("command", ["run", "check"])
def test_greenlets(command):
    result = execute([MEMWHY, command, "-o", RECORDING, sys.executable, PROGRAMS / "greenlets.py"])
    assert (result.returncode, result.stdout) == (0, "done\n")
    sites = sites_in(domain(read()), "work")
    arrays = [site for site in sites if site["allocated_bytes"] == site["allocations"] * 200_001]
    assert sum(site["allocations"] for site in arrays) == 5 * 19  # each is left in its last step


def test_imports_are_not_growth():
    assert record(sys.executable, "-c", "import numpy, asyncio, unittest")["verdict"] == "clean"


def test_imports_and_one_block_are_not_growth():
    script = "import numpy, asyncio, unittest; block = bytearray(6_000_000)"
    assert record(sys.executable, "-c", script)["verdict"] == "clean"


@pytest.mark.parametrize("version", ["3.8", "3.10", "3.13"])
def test_long_functions_that_start_alike_keep_their_own_lines(version):
    Path("job.py").write_text(
        "import os\nkept = []\nfor gap in (0, 1):\n"
        "    text = 'x = 1\\n' * 80 + '\\n' * gap + f'y = bytearray({700_001 + gap})'\n"
        "    kept += [compile(text, 'made.py', 'exec'), {}]\n    exec(kept[-2], kept[-1])\n"
        "os._exit(0)"
    )
    heap = domain(record(python_for(version), "job.py"))
    assert [site_of_size(heap, 700_002 + gap)["stack"][0]["line"] for gap in (0, 1)] == [81, 82]


def test_a_memory_error_gets_an_autopsy():
    Path("job.py").write_text(
        "import resource\nresource.setrlimit(resource.RLIMIT_AS, (400 << 20, 400 << 20))\n"
        "def fill():\n    kept = []\n    while True:\n        kept.append(bytes(15_000_000))\n"
        "fill()"
    )
    summary = flat(run(sys.executable, "job.py").stderr)
    assert read()["verdict"] == "retained"
    assert re.search(r"2\d blocks of 14.31 MiB from fill \(job.py:6\)", summary)


def sites_of_one_call(*options):
    library = build("compiles.c", "-shared", "-fPIC")
    Path("job.py").write_text("import ctypes, sys\nf = ctypes.CDLL(sys.argv[1]).compile\nf()\n")
    succeed([MEMWHY, "run", "-o", RECORDING, *options, "--", sys.executable, "job.py", library])
    sites = domain(quickly_read())["sites"]
    return [site for site in sites if [f.get("line") for f in python_frames(site)] == [3]]


def test_the_rare_stacks_of_one_call_are_abridged():
    abridged, full = sites_of_one_call(), sites_of_one_call("--full-stacks")
    assert len(abridged) < 300 and len(full) > 1 << 14
    for measure in ["live_bytes", "allocations"]:
        assert sum(site[measure] for site in abridged) == sum(site[measure] for site in full)
    [short] = [site for site in abridged if "[omitted frames]" in functions(site)]
    assert functions(short)[:2] == ["[omitted frames]", "<module>"]
    assert total({"sites": full}, "emit") == 1_000_000
    assert 1_000_000 - (64 << 10) <= total({"sites": abridged}, "emit") <= 1_000_000


def test_an_import_is_abridged_but_not_the_users_code_in_it():
    library = build("compiles.c", "-shared", "-fPIC")
    Path("site-packages").mkdir()
    Path("site-packages/heavy.py").write_text(
        "import ctypes, sys\nf = ctypes.CDLL(sys.argv[1]).compile\nf()\n"
        "kept = [bytes(3000) for _ in range(4)]\nimport mine\nlarge = bytes(70_000)\n"
    )
    Path("mine.py").write_text("kept = bytes(1234)\n")
    Path("job.py").write_text("import heavy, os\nafter = bytes(2345)\nos._exit(0)\n")
    command = [sys.executable, "job.py", library]
    heap = domain(record(*command, env={"PYTHONPATH": "site-packages"}))
    for size, file in [(1234, "mine.py"), (70_000, "heavy.py"), (2345, "job.py")]:
        assert site_of_size(heap, sys.getsizeof(bytes(size)))["stack"][0]["file"].endswith(file)
    assert len(heap["sites"]) < 3000
    assert total(heap, "emit") + total(heap, "[omitted frames]") >= 1_000_000


@pytest.mark.parametrize("version", ["3.8", "3.11", "3.13", "3.14"])
def test_a_deep_stack_is_right_after_changes_at_any_depth(version):
    Path("job.py").write_text(
        "import os, random\nkept = [None] * 200\ndef down(path, size):\n"
        "    if not path: kept[size % 200] = bytearray(size)\n"
        "    elif path[0] == 5: down(path[1:], size)\n"
        "    elif path[0] == 6: down(path[1:], size)\n"
        "    else: [*map(down, [path[1:]], [size])]\n"
        "random.seed(1)\npath = []\nfor size in range(100_000, 100_200):\n"
        "    del path[random.randrange(-12, 0):]\n"
        "    path += random.choices([5, 6, 7], k=random.randrange(14))\n"
        "    if path and size % 3: path[random.randrange(len(path))] = 6\n"
        "    down(path, size)\n    print(size + 1, *path[::-1], flush=True)\nos._exit(0)\n"
    )
    output = run(python_for(version), "job.py").stdout
    expected = {}
    for size, *lines in (map(int, line.split()) for line in output.splitlines()):
        expected[4, *lines, 14] = expected.get((4, *lines, 14), 0) + size
    found = {}
    for site in domain(quickly_read())["sites"]:
        lines = tuple(frame["line"] for frame in python_frames(site))
        if site["live_bytes"] > 100_000 and lines[:1] == (4,):
            found[lines] = found.get(lines, 0) + site["live_bytes"]
    assert found == expected
