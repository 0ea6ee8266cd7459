"""Real suites and runtimes must do under `run` and `check` just what they do alone."""

import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import MEMWHY, PROGRAMS, RECORDING, ROOT, execute, kinds, succeed

PREFIXES = {
    "plain": [],
    **{name: [MEMWHY, name, "-o", RECORDING, "--"] for name in ["run", "check"]},
}
HOUR = 3600


def compare(observe):
    """Requires the same outcome alone, under `run` and under `check`. Returns memwhy's answers.

    `observe` runs the command behind the given prefix, and returns the outcome.
    """
    plain = observe(PREFIXES["plain"])
    assert plain
    answers = []
    for name in ["run", "check"]:
        assert observe(PREFIXES[name]) == plain, name
        answer = json.loads(succeed([MEMWHY, "report", "-f", "json", "--top=1", RECORDING]))
        assert answer["processes"][0]["domains"][0]["allocations"] > 0
        answers.append(answer)
    return answers


@pytest.mark.parametrize(
    "name",
    [
        *["threading", "subprocess", "ctypes", "mmap", "signal"],
        *[f"multiprocessing_{way}" for way in ["fork", "forkserver", "spawn"]],
    ],
)
def test_cpython(name):
    def outcomes(prefix):
        results = Path("results.xml").resolve()
        results.unlink(missing_ok=True)
        suite = ["/usr/bin/python3", "-m", "test", "--junit-xml", results, f"test_{name}"]
        execute([*prefix, *suite], timeout=HOUR)
        cases = ElementTree.parse(results).iter("testcase")
        ends = {"failure", "error", "skipped"}
        found = {case.get("name"): {part.tag for part in case} & ends for case in cases}
        assert set() in found.values(), "not one case passed"
        return found

    compare(outcomes)


def test_a_parallel_cxx_build():
    sources = [*sorted(PROGRAMS.glob("*.cc")), ROOT / "examples/concordance.cc"]
    Path("CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.16)\nproject(parts CXX)\nset(CMAKE_CXX_STANDARD 17)\n"
        f"include_directories({ROOT}/include)\n"
        "add_compile_options(-O2 -w -fpermissive -DCASE=main)\n"
        f"add_library(parts STATIC {' '.join(map(str, sources))})\n"
    )

    def library(prefix):
        shutil.rmtree("out", ignore_errors=True)
        succeed([*prefix, "sh", "-c", "cmake -S. -Bout && make -C out -j8"], timeout=HOUR)
        return Path("out/libparts.a").read_bytes()

    assert all("incomplete" not in kinds(answer) for answer in compare(library))


@pytest.mark.parametrize(
    "command",
    [["node", PROGRAMS / "errands.js"], ["java", PROGRAMS / "Errands.java"]],
    ids=["node", "java"],
)
def test_a_runtime(command):
    for answer in compare(lambda prefix: succeed([*prefix, *command])):
        assert "incomplete" not in kinds(answer)
        assert not any(process.get("errors") for process in answer["processes"])
