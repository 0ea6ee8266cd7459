"""memwhy check: leaks beside the real Valgrind, errors, and suppressions."""

import re
import shutil
import signal
import sys
from pathlib import Path

import pytest
from harness import (
    INCLUDE,
    MEMWHY,
    PAGE,
    PROGRAMS,
    RECORDING,
    ROOT,
    build,
    execute,
    flat,
    functions,
    kinds,
    line_of,
    needs_build,
    read,
    refusal,
    report,
    succeed,
    system_library,
)

KINDS = ["definitely lost", "indirectly lost", "possibly lost", "still reachable"]
VALGRIND = [
    "valgrind",
    "--leak-check=full",
    "--run-libc-freeres=no",
    "--run-cxx-freeres=no",
    "--fair-sched=yes",
]


def check(*arguments, **options):
    return execute([MEMWHY, "check", "-o", RECORDING, *arguments], **options)


def totals(process=0):
    leaks = read()["processes"][process]["leaks"]
    return [leaks[kind.replace(" ", "_") + "_bytes"] for kind in KINDS]


def errors():
    processes = read()["processes"]
    assert "errors" in processes[0], "the program was not checked"
    return [error for process in processes for error in process.get("errors", [])]


def valgrinds_totals(*command):
    # Its heap is moved above 4 GiB, where a time or a count cannot pass for a pointer.
    log = execute([*VALGRIND, "--aspace-minaddr=0x100000000", *command]).stderr
    assert "HEAP SUMMARY" in log
    found = [re.search(rf"{kind}: ([\d,]+) bytes", log) for kind in KINDS]
    return [int(match[1].replace(",", "")) if match else 0 for match in found]


def cases(source, pattern):
    names = re.findall(pattern, (PROGRAMS / source).read_text(), re.M)
    assert names, f"no cases found in {source}"
    return [(source, name) for name in names]


def leaky(name, source="leaks.c"):
    return build(source, f"-DCASE={name}")


@pytest.mark.parametrize(
    ("source", "name"),
    cases("leaks.c", r"^PROGRAM\((\w+)\)")
    + cases("leaks.cc", r"^static void (\w+)\(\)")
    + cases("leaks.rs", r'^ *"(\w+)" =>'),
)
def test_the_totals_are_valgrinds(source, name):
    command = [build(source), name] if source.endswith(".rs") else [leaky(name, source)]
    plain, checked = execute(command), check(*command)
    assert (checked.returncode, checked.stdout) == (plain.returncode, plain.stdout)
    assert totals() == valgrinds_totals("--read-inline-info=no", *command)  # a faster start
    assert [error["kind"] for error in errors()] == ["invalid-write"] * (name == "crashes")
    assert len(checked.stderr.splitlines()) <= 24


@pytest.mark.parametrize("how", ["--guard", "libjemalloc.so.2", "libtcmalloc_minimal.so.4"])
def test_with_another_heap(how):
    env = {} if how == "--guard" else {"LD_PRELOAD": system_library(how)}
    check(*[how] * (not env), leaky("list"), env=env)
    lost = [
        (record["kind"], record["bytes"])
        for record in read()["processes"][0]["leaks"]["records"]
        # tcmalloc loses a block of its own as it starts.
        if record["kind"] != "reachable" and "MallocExtension::Register" not in functions(record)
    ]
    assert sorted(lost) == [("definite", 32), ("indirect", 112)]
    check(*[how] * (not env), build("errors.cc"), "double", env=env)
    assert [error["kind"] for error in errors()] == ["double-free"]


CAUGHT = {
    "double-free": ["double", "double, much later", "double, in a thread", "double realloc"],
    "invalid-free": ["inside", "stack", "static", "wild"],
    "mismatched-free": ["new, free", "new[], delete", "malloc, delete"],
    "overflow": [
        "past",
        "past, never freed",
        "past, often",
        "past a large one",
        "before",
        "usable",
        "add past",
        "memcpy from past",
    ],
    "use-after-free": [
        "after free",
        "after free, long ago",
        "after realloc",
        "through freed",
        "add to a freed double",
        "memcpy from freed",
    ],
    "bad-argument": ["negative size"],
    "overlap": ["memcpy", "memcpy onto itself", "memcpy_chk", "strcpy", "strcpy_chk"],
    "syscall-param": ["read", "write", "writev", "send"],
}


@pytest.mark.parametrize(("kind", "way"), [(kind, way) for kind in CAUGHT for way in CAUGHT[kind]])
def test_an_error_and_its_near_miss(kind, way):
    result = check(build("errors.cc"), way)
    [error] = errors()
    assert (error["kind"], read()["verdict"]) == (kind, "memory-error")
    assert "main" in functions(error)
    assert result.stdout == ("" if way == "through freed" else "went on\n")
    assert error["times"] == (1000 if way == "past, often" else 1)
    assert check(build("errors.cc"), way, "nearly").stdout == "went on\n" and not errors()


GUARD_ONLY = ["read past", "read freed"]
MISSED = ["read before", "uninitialised"]  # as docs/check.md says


def test_memcheck_reports_the_same_programs():
    def is_wrong(*words):
        command = ["valgrind", "-q", "--error-exitcode=9", build("errors.cc"), *words]
        return execute(command).returncode == 9

    caught = ["double", "inside", "new, free", "past", "add to a freed double", "strcpy", "read"]
    ways = [*caught, "negative size", "memcpy from freed", *GUARD_ONLY, *MISSED]
    assert [way for way in ways if not is_wrong(way) or is_wrong(way, "nearly")] == []


@pytest.mark.parametrize(
    "sanitizer", ["address", "leak", "thread", "address -static-libasan", "thread -static-libtsan"]
)
def test_a_sanitizers_build_runs_unchecked(sanitizer):
    result = check(build("errors.cc", *f"-fsanitize={sanitizer}".split()), "double", "nearly")
    assert (result.returncode, result.stdout, read()["verdict"]) == (0, "went on\n", "unknown")
    assert "was not checked: it is built with a sanitizer" in flat(result.stderr)


def test_memory_sanitizers_build_runs_unchecked():
    Path("empty.c").write_text("int main(void) {}")
    if not shutil.which("clang") or execute(["clang", "-fsanitize=memory", "empty.c"]).returncode:
        pytest.skip("clang has no MemorySanitizer here")
    # It cannot start where addresses are very random.
    result = execute(["setarch", "-R", MEMWHY, "check", "-o", RECORDING, "./a.out"])
    assert result.returncode == 0 and "built with a sanitizer" in flat(result.stderr)


@pytest.mark.skipif(PAGE > 4096, reason="the blocks' headers touch most pages")
def test_untouched_memory_stays_untouched():
    assert check(build("harm/untouched.c")).returncode == 0
    assert read()["processes"][0]["peak_resident_bytes"] < 100 << 20


def test_an_error_has_three_stacks():
    summary = flat(check(build("errors.cc"), "double").stderr)
    [error] = errors()
    names = [
        functions({"stack": error[key]})[:2] for key in ["stack", "allocation_stack", "free_stack"]
    ]
    assert names == [["free", "bad_frees"], ["malloc", "obtain"], ["give_up", "bad_frees"]]
    assert "a freed block of 40 bytes. It was freed in give_up" in summary


@pytest.mark.parametrize(
    ("way", "kind", "goes_on"),
    [
        ("read past", "overflow", False),
        ("read past, handled", "overflow", True),
        ("read freed", "use-after-free", False),
        ("after free", "use-after-free", False),
        ("past", "overflow", True),
        ("before", "overflow", True),
        ("write", "syscall-param", True),
    ],
)
def test_guard_pages(way, kind, goes_on):
    result = check("--guard", build("errors.cc"), way)
    [error] = errors()
    assert (error["kind"], result.returncode) == (kind, 0 if goes_on else -signal.SIGSEGV)
    assert "allocation_stack" in error
    assert "read past" not in way or line_of("errors.cc", "the read") == error["stack"][0]["line"]
    assert check("--guard", build("errors.cc"), way, "nearly").returncode == 0 and not errors()


def test_guard_pages_stay_within_the_limit():
    result = check("--guard", build("errors.cc"), "many")
    guarded = read()["processes"][0]["guarded_allocations"]
    limit = int(Path("/proc/sys/vm/max_map_count").read_text())
    assert result.returncode == 0 and 1000 < guarded < min(limit / 2, 100_000)
    assert f"Guard pages covered {guarded:,} of" in flat(result.stderr)


@pytest.mark.parametrize("options", [[], ["--guard"]])
def test_what_is_no_error(options):
    assert check(*options, build("errors.cc"), "own handler").stdout == "went on\n" and not errors()
    assert check(*options, build("errors.cc"), "fork").returncode == 0 and not errors()
    assert totals(1)[:3] == [0, 0, 0]


def test_a_library_that_goes_round_us():
    plugin = build("swaps_blocks.c", "-shared", "-fPIC")
    assert check(build("errors.cc"), "deep binding", plugin).stdout == "went on\n"
    assert not errors() and "deep-binding" in kinds(read())


@pytest.mark.parametrize("ending", [[], ["terminated"]])
def test_threads_that_are_busy_at_the_end(ending):
    for _ in range(5):
        result = check(build("busy_at_exit.c"), *ending)
        assert (result.returncode, result.stdout) == (-signal.SIGTERM if ending else 0, "done\n")
        assert totals()[:2] == [0, 0] and not errors()


def test_a_list_of_ten_million():
    check(build("errors.cc"), "long list")
    assert totals()[:2] == [8 + 40, 8 * 9_999_999]


def test_after_sigkill():
    result = check(build("errors.cc"), "killed")
    assert result.returncode == -9 and "No leak scan ran" in result.stderr
    assert errors()[0]["kind"] == "double-free" and "leaks" not in read()["processes"][0]


def test_reachable_memory_by_site_and_pools():
    check(leaky("large"))
    records = read()["processes"][0]["leaks"]["records"]
    assert [record["bytes"] for record in records if record["kind"] == "reachable"] == [
        (3 << 20) + 48
    ]
    assert "3.00 MiB still reachable" in flat(report())
    summary = flat(check(build("annotated.c", INCLUDE), "plain").stderr)
    assert "in 64 blocks of pool:slots was never released, all from load" in summary


def test_python_lines():
    # Python's own allocator leaves old pointers about, and one that leads into a block by chance
    # makes it only possibly lost.
    def check_job(*options):
        return check(*options, sys.executable, "job.py", env={"PYTHONMALLOC": "malloc"})

    Path("job.py").write_text("import ctypes\nlibc = ctypes.CDLL(None)\nlibc.malloc(1234)\n")
    assert "from <module> (job.py:3)" in flat(check_job("--gen-suppressions=ours").stderr)
    assert "src:job.py:3" in Path("ours").read_text()
    Path("job.py").write_text(Path("job.py").read_text() + "libc.malloc(4321)\n")
    check_job("--suppressions=ours")
    assert totals()[0] == 4321


COMMIT = "git -c user.name=a -c user.email=a@b commit -qm a"
MAP = "const m = new Map(); for (let i = 0; i < 1e6; i++) m.set(i, [i]); "
SERIES = "with s(n) as (select 1 union all select n + 1 from s where n < 50000)"
ROWS = f"create table t(a); {SERIES} insert into t select hex(n) from s; "
REAL = {
    "git": ["sh", "-c", f"git init -q . && git add . && {COMMIT} && git gc -q && git log -p"],
    "cmake": ["cmake", "-P", "script.cmake"],
    "gdb": [
        "gdb",
        "-nx",
        "-batch",
        "-ex",
        "disassemble main",
        "-ex",
        "info functions ^mw_d",
        MEMWHY,
    ],
    "node": ["node", "-e", MAP + "require('fs').promises.readFile('script.cmake')"],
    "sqlite3": ["sqlite3", ":memory:", ROWS + "select count(distinct a) from t"],
    "perl": ["perl", "-e", 'my %h = map { $_ => "x" x ($_ % 99) } 1..50000; print scalar keys %h'],
    "numpy": [sys.executable, PROGRAMS / "arrays.py"],
}


@pytest.mark.parametrize("name", REAL)
@pytest.mark.parametrize("options", [[], ["--guard"]])
def test_real_programs_have_no_errors(name, options, tmp_path):
    Path("work").mkdir()
    Path("work/script.cmake").write_text('string(REPEAT "a;b" 999 items)\nlist(SORT items)\n')
    result = execute(
        [MEMWHY, "check", "-o", tmp_path / RECORDING, *options, *REAL[name]], cwd="work"
    )
    assert result.returncode == 0, result.stderr
    processes = read("--top=1")["processes"]
    assert not any(process.get("errors") for process in processes)
    assert "leaks" in processes[0] and len(result.stderr.splitlines()) <= 24


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("leaks.c", "interior"),
        ("leaks.c", "streams"),
        ("leaks.c", "aligned"),
        ("leaks.c", "thread_ended"),
        ("leaks.c", "cloned"),
        ("leaks.cc", "containers"),
    ],
)
def test_suppressions_work_in_both_tools(source, name):
    program = leaky(name, source)
    everything = ["--gen-suppressions=all", "--show-leak-kinds=all"]
    for maker in [VALGRIND, [MEMWHY, "check", "-o", RECORDING]]:
        text = execute([*maker, *everything, program]).stderr
        Path("made").write_text("".join(re.findall(r"^{\n.*?^}\n", text, re.M | re.S)))
        check("--suppressions=made", program)
        assert totals() == [0] * 4 and read()["processes"][0]["leaks"]["suppressed_bytes"]
        # These two allocate inside libc, where the tools may choose different aliases of a name.
        if name not in ("thread_ended", "streams"):
            assert valgrinds_totals("--suppressions=made", program) == [0] * 4


def test_a_dot_in_a_name_is_not_always_a_clones():
    initializer = "_GLOBAL__sub_I_table.cc"
    Path("table.c").write_text(
        f'#include <stdlib.h>\nvoid lose(void) __asm__("{initializer}");\n'
        "void lose(void) { (void)!malloc(9); }\nint main(void) { lose(); }\n"
    )
    succeed(["gcc", "-fno-builtin", "table.c", "-o", "table"])
    Path("file").write_text(f"{{\nn\nMemcheck:Leak\nfun:malloc\nfun:{initializer}\n}}")
    check("--suppressions=file", "./table")
    assert read()["processes"][0]["leaks"]["suppressed_bytes"] == 9


def test_suppressions_work_in_a_newer_valgrind():
    """It has other names for the aligned allocation functions."""
    folder = ROOT / "build/valgrind"
    if not folder.exists():
        pytest.skip("`make test` installs it, if micromamba is there")
    program = leaky("aligned")
    check("--gen-suppressions=made", "--show-leak-kinds=all", program)
    command = [folder / "bin/valgrind", *VALGRIND[1:], "--error-exitcode=9"]
    env = {"VALGRIND_LIB": str(folder / "libexec/valgrind")}
    assert execute([*command, program], env=env).returncode == 9
    assert execute([*command, "--suppressions=made", program], env=env).returncode == 0


@pytest.mark.parametrize("way", ["double", "memcpy", "write", "past"])
def test_errors_are_suppressed(way):
    check("--gen-suppressions=made", build("errors.cc"), way)
    assert (
        check("--suppressions=made", "--error-exitcode=7", build("errors.cc"), way).returncode == 0
    )
    assert not errors() and read()["processes"][0]["suppressed_errors"] == 1


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("leak:mak", [0, 0]),
        ("leak:^mak$", [32, 112]),
        ("leak:ma?e", [32, 112]),
        ("# a comment\nleak:leaks.c", [0, 0]),
        ("{\nn\nMemcheck:Leak\nmatch-leak-kinds: indirect\n...\nfun:ma?n\n}", [32, 0]),
        ("{\nn\nHelgrind,Memcheck:Leak\nfun:calloc\nobj:*/leaks\n}", [0, 0]),
        ("{\nn\nMemcheck:Leak\nfun:malloc\n...\n}", [32, 112]),
        ("{\nn\nMemcheck:Leak\nfun:make\n}", [32, 112]),
        ("{\nn\nMemcheck:Leak\nfun:calloc\nfun:*.constprop.*\n}", [32, 112]),
        ("{\nn\nHelgrind:Race\n...\n}\n{\nn\nMemcheck:Param\nwrite(buf)\n...\n}", [32, 112]),
    ],
)
def test_patterns(text, left):
    for encoding, ending in [
        ("utf-8", "\n"),
        ("utf-8-sig", " \r\n"),
        ("utf-16", "\r\n"),
        ("utf-8", "\r"),
    ]:
        Path("file").write_bytes(text.replace("\n", ending).encode(encoding))
        check("--suppressions=file", leaky("list"))
        assert totals()[:2] == left


def test_valgrinds_own_file():
    prefix = Path(shutil.which("valgrind")).resolve().parents[1]
    files = list(prefix.glob("lib*/valgrind/*.supp"))
    assert files and check(*[f"--suppressions={file}" for file in files], "true").returncode == 0


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("\n{\nn\nMemcheck:Leak\nfunction:x\n}", 5),
        ("{\nn\nMemcheck:Leek\n...\n}", 3),
        ("{\nn\nMemcheck:Leak\n}", 4),
        ("leak:a\nleek:b", 2),
        ("{\nn\nMemcheck:Leak\nmatch-leak-kinds: some\n...\n}", 4),
        ("{\nn\nMemcheck:Leak\nfun:x", 4),
    ],
)
def test_a_bad_file_stops_the_run_before_it_starts(text, line):
    Path("bad").write_text(text)
    assert f"bad, line {line}: expected" in refusal("check", "--suppressions=bad", "touch", "ran")
    assert "will not replace" in refusal("check", "--gen-suppressions=bad", "touch", "ran")
    assert [path.name for path in Path().iterdir()] == ["bad"]


@pytest.mark.parametrize(
    ("name", "options", "status"),
    [
        ("list", [], 7),
        ("nothing", [], 0),
        ("interior", [], 7),
        ("interior", ["--errors-for-leak-kinds=definite"], 0),
        ("thread_local_", ["--errors-for-leak-kinds=all"], 7),
        ("list", ["--leak-check=no"], 0),
    ],
)
def test_error_exitcode(name, options, status):
    assert check("--error-exitcode=7", *options, leaky(name)).returncode == status


@needs_build
def test_it_is_installed():
    succeed(["cmake", "--install", ROOT / "build", "--prefix", "."])
    assert execute(["bin/memwhy", "check", "--error-exitcode=7", leaky("list")]).returncode == 7


@pytest.mark.parametrize(
    ("way", "kind"),
    [
        ("parent's block", "double-free"),
        ("parent's free", "double-free"),
        ("parent's child", "invalid-free"),
        ("after sbrk", "invalid-free"),
        ("exec", "overflow"),
        ("strcat", "overlap"),
        ("strncpy", "overlap"),
        ("pwritev", "syscall-param"),
        ("protected", None),
        ("siginterrupt", None),
    ],
)
def test_corners(way, kind):
    assert check(build("corners.c", INCLUDE), way).returncode == 0
    assert [error["kind"] for error in errors()] == [kind] * bool(kind)
    assert read()["verdict"] == ("memory-error" if kind else "clean")


@pytest.mark.parametrize("way", ["grown again", "used again", "SIGPIPE", "quick_exit"])
def test_leaks_in_corners(way):
    assert check(build("corners.c", INCLUDE), way).returncode == -signal.SIGPIPE * (
        way == "SIGPIPE"
    )
    assert totals()[0] == 99


def test_a_suppression_may_name_any_alias():
    Path("job.cc").write_text(
        "struct Box { char *p; __attribute__((noinline)) Box() : p(new char[9]) {} };\n"
        "int main() { for (int i = 0; i < 3; i++) { Box b; } }"
    )
    program = build(Path("job.cc").resolve(), "-O0")
    for alias in ["_ZN3BoxC1Ev", "_ZN3BoxC2Ev@@VERSION_1"]:
        Path("s").write_text(f"{{\nbox\nMemcheck:Leak\nfun:_Znam\nfun:{alias}\n}}\n")
        assert check("--error-exitcode=9", "--suppressions=s", program).returncode == 0
    assert "dynamic loader" not in report()
    assert check("--error-exitcode=9", "--gen-suppressions=ours", program).returncode == 9
    assert (
        execute([*VALGRIND, "--error-exitcode=9", "--suppressions=ours", program]).returncode == 0
    )


@pytest.mark.parametrize(
    ("way", "status"),
    [
        ("quick_exit joins", 0),
        ("alarm in a pool", -signal.SIGALRM),
        ("own handle", 0),
        ("alarm after the end", 0),
    ],
)
def test_the_program_ends_as_it_would(way, status):
    for _ in range(5 if status else 1):
        assert check("--guard", build("corners.c", INCLUDE), way, timeout=60).returncode == status
    assert not errors()


def test_error_exitcode_does_not_pass_unchecked():
    result = check("--error-exitcode=7", build("corners.c", INCLUDE, "-static"), "nothing")
    assert result.returncode == 2 and "nothing was checked" in result.stderr


def test_suppressions_to_standard_output():
    assert "Memcheck:Leak" in check("--gen-suppressions=/dev/stdout", leaky("list")).stdout


def test_globals_are_roots_without_random_addresses():
    Path("job.c").write_text(
        "#include <stdlib.h>\nvoid *kept[1 << 20];\nint main(void) { kept[900000] = malloc(77); }\n"
    )
    program = build(Path.cwd() / "job.c")
    succeed(["setarch", "-R", MEMWHY, "check", "-o", RECORDING, program])
    assert read()["verdict"] == "clean"
