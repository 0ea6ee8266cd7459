"""Are the stacks right, and do they get the right names?"""

import re
import shutil
import sys
from pathlib import Path

import pytest
from harness import (
    BUILD,
    LOADS,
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
    needs_build,
    python_for,
    read,
    record,
    report,
    run_command,
    sites_in,
    succeed,
    total,
)

SMALL_ORDERS = (LOADS / "orders.sql").read_text().replace("300000", "10000")
CROSS_CHECKED = {
    "churn": lambda: [build(LOADS / "churn.c"), 2, 50_000],
    "churn with frame pointers": lambda: [
        build(LOADS / "churn.c", "-O0", "-fno-omit-frame-pointer"),
        1,
        50_000,
    ],
    "churn by clang": lambda: [
        build(LOADS / "churn.c", "-fno-omit-frame-pointer", compiler="clang"),
        1,
        50_000,
    ],
    "odd frames": lambda: [build("odd_frames.c")],
    "odd frames by clang": lambda: [build("odd_frames.c", compiler="clang")],
    "coroutines": lambda: [build("coroutines.c"), "with unwind data"],
    "signals": lambda: [build("signal_frames.c")],
    "sqlite3": lambda: ["sqlite3", ":memory:", SMALL_ORDERS[SMALL_ORDERS.index("CREATE") :]],
    "perl": lambda: ["perl", "-MPOSIX", "-e", "my %h = map { $_ => [$_] } 1..2e4"],
    "python": lambda: [sys.executable, "-S", "-c", "import ctypes, sqlite3"],
    "python built for an old glibc": lambda: [python_for("3.13"), "-S", "-c", "pass"],
    "cmake": lambda: ["cmake", "-E", "capabilities"],
    "c++": lambda: [build(ROOT / "examples" / "concordance.cc"), ROOT / "src" / "base"],
    "rust": lambda: [build("inventory.rs")],
}


def test_a_program_that_is_overwritten_in_place():
    shutil.copy(build("ending.c"), "program")
    answer = record("sh", "-c", "sleep 1 | ./program wait; echo > program")
    assert "no-symbols" in kinds(answer)


def test_more_libraries_than_descriptors():
    Path("many.py").write_text(
        "import ctypes, shutil, sys\nfor n in range(60):\n"
        "    ctypes.CDLL(shutil.copy(sys.argv[1], f'./{n}.so')).entry()\n"
    )
    command = run_command(
        sys.executable, "many.py", build("plugin.c", "-shared", "-fPIC", "-DSIZE=8", "-DNAME=take")
    )
    succeed(["sh", "-c", 'ulimit -Sn 40 && exec "$@"', "sh", *command])
    answer = read()
    assert len(sites_in(domain(answer), "entry")) == 60 and "no-symbols" not in kinds(answer)


def first_place():
    return re.search(r"^ +[\d.]+ \w+ +[\d.]+%.*", report(), re.M)[0]


@pytest.mark.parametrize("name", CROSS_CHECKED)
@needs_build
def test_stacks_equal_those_of_libgcc(name):
    env = {
        "LD_PRELOAD": str(BUILD / "tests" / "libcrosscheck.so"),
        "MEMWHY_LEDGERS": str(Path.cwd()),
        "PYTHONMALLOC": "malloc",
    }
    Path("desk").write_bytes(b"\1")  # the option --interpreter-frames
    result = execute(CROSS_CHECKED[name](), env=env)
    assert result.returncode == 0, result.stderr
    counts = re.findall(r"checked (\d+) stacks, (\d+) frames, (\d+) slow", result.stderr)[-1]
    stacks, frames, slow_walks = map(int, counts)
    assert stacks >= (2 if name == "signals" else 1000)
    assert frames > 3 * stacks
    # The others have unusual frames, or allocate much under the loader's own entry point.
    if name.startswith(("churn", "sqlite3", "perl", "python")):
        assert slow_walks < stacks / 50


@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("g++", ()),
        ("g++", ("-gdwarf-4", "-gz", "-no-pie")),
        ("g++", ("-flto",)),
        ("g++", ("-gsplit-dwarf",)),
        ("clang++", ()),
    ],
)
def test_inlined_cxx_frames(compiler, flags):
    site = domain(record(build("operators.cc", *flags, compiler=compiler)))["sites"][0]
    own = [frame for frame in site["stack"] if frame.get("file", "").endswith("operators.cc")]
    assert own[0]["function"] == "shapes::Grid<double>::widen(unsigned long)"
    assert (own[0]["line"], own[0]["inlined"]) == (line_of("operators.cc", "inlined line"), True)
    assert own[1]["function"] == "shapes::Grid<double>::prepare(unsigned long)"
    assert own[1]["line"] == line_of("operators.cc", "inlined into")
    assert own[1]["language"] == "c++"
    assert re.search(rf"widen +operators.cc:{own[0]['line']}$", first_place())


def test_rust_is_blamed_at_the_users_line():
    record(build("inventory.rs"))
    line = line_of("inventory.rs", "to blame")
    assert first_place().endswith(f"inventory::load_samples  inventory.rs:{line}")


def test_a_stripped_program_gives_module_and_offset():
    site = domain(record(build("spike.c", "-s")))["sites"][0]
    frame = site["stack"][0]
    assert set(frame) == {"module", "offset", "function_offset"}
    assert f"spike+{frame['offset']:#x}" in report()
    assert (
        succeed(["addr2line", "-fe", build("spike.c"), hex(frame["offset"])]).split()[0] == "spike"
    )


def split_off_debug_file():
    shutil.copy(build("spike.c", "-Wl,--build-id"), "spike")
    succeed(["objcopy", "--only-keep-debug", "spike", "spike.debug"])
    succeed(["strip", "spike"])


def test_a_debug_file_is_found_by_build_id():
    split_off_debug_file()
    build_id = re.search(r"Build ID: (\w+)", succeed(["readelf", "-n", "spike"]))[1]
    folder = Path("debug/.build-id") / build_id[:2]
    folder.mkdir(parents=True)
    Path("spike.debug").rename(folder / f"{build_id[2:]}.debug")
    succeed([MEMWHY, "run", "--debug-dir=debug", "-o", RECORDING, "./spike"])
    assert domain(read())["sites"][0]["stack"][0]["line"] == line_of("spike.c", "HOLDER(spike")


def test_a_debug_file_is_found_by_link_and_a_wrong_one_is_not_used():
    split_off_debug_file()
    succeed(["objcopy", "--add-gnu-debuglink=spike.debug", "spike"])
    assert functions(domain(record("./spike"))["sites"][0])[:2] == ["spike", "main"]
    shutil.copy(build("forms.c"), "spike.debug")
    assert functions(domain(record("./spike"))["sites"][0])[:2] == ["", ""]


def plugin(name, size):
    return build(
        "plugin.c", "-shared", "-fPIC", f"-DNAME={name}", f"-DSIZE={size}", name=f"lib{name}.so"
    )


def test_libraries_that_take_turns_at_one_address():
    libraries = plugin("first", 1000), plugin("other", 3000)
    heap = domain(record(build("loads_plugins.c", "-ldl"), *libraries))
    for name, size in ("first", 1000), ("other", 3000):
        (site,) = sites_in(heap, name)
        assert functions(site)[:3] == [name, "entry", "main"]
        assert (site["live_bytes"], site["allocated_bytes"]) == (size, 5000 * size)


def test_dlopen_still_searches_the_callers_runpath():
    folder = plugin("first", 1000).parent
    program = build("loads_plugins.c", "-ldl", f"-Wl,--enable-new-dtags,-rpath,{folder}")
    assert total(domain(record(program, "libfirst.so")), "first") == 1000


def test_a_library_loaded_by_a_relative_path():
    Path("sub").mkdir()
    shutil.copy(plugin("first", 1000), "sub")
    answer = record("sh", "-c", f"cd sub; exec {build('loads_plugins.c', '-ldl')} ./libfirst.so")
    assert total(domain(answer), "first") == 1000


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_rebuilt_program_gets_no_wrong_names(build_id):
    shutil.copy(build("ending.c", f"-Wl,--build-id={build_id}"), "program")
    rebuilt = build("forms.c", f"-Wl,--build-id={build_id}")
    # memwhy is stopped meanwhile, or it might open the file while that is still the right one.
    rebuild = f"./program exit; rm program; cp {rebuilt} program"
    answer = record("sh", "-c", f"kill -STOP $PPID; {rebuild}; kill -CONT $PPID")
    names = {
        name
        for process in answer["processes"]
        for site in process["domains"][0]["sites"]
        for name in functions(site)
    }
    assert not any(name.startswith("by_") or name == "held" for name in names)
    assert "no-symbols" in kinds(answer) and "deleted or changed" in flat(report())


def test_a_very_long_name():
    name = "n" * 20_000
    program = build("spike.c", f"-Dspike={name}")
    assert functions(domain(record(program))["sites"][0])[0] == name
    assert max(map(len, report().splitlines()[:10])) <= 80
