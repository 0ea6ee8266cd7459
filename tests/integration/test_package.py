"""The Python package: phase, record, keepers and `python -m memwhy`."""

import json
import sys
import textwrap
from pathlib import Path

import pytest
from harness import (
    MEMWHY,
    PAGE,
    SUPPORTED,
    WITH_PACKAGE,
    execute,
    python_for,
    read,
    record,
    succeed,
)

MIB = 1 << 20


def script(text, python=sys.executable):
    Path("job.py").write_text("import json, memwhy\n" + textwrap.dedent(text))
    return [python, "job.py"]


def output_of(text, **options):
    return json.loads(succeed(script(text, **options), env=WITH_PACKAGE))


def kept_by_phase(answer):
    phases = answer["processes"][0]["phases"]
    return {
        p["name"]: (p["count"], p["kept_bytes"] // MIB) for p in phases if p["domain"] == "heap"
    }


PHASES = """
    import asyncio
    kept = []
    @memwhy.phase("call")
    def call(size, *, other):
        "Its own words."
        kept.append(bytes(size << 20))
        return other
    @memwhy.phase("generator")
    def generate():
        yield 1
        kept.append(bytes(3 << 20))
    @memwhy.phase("coroutine")
    async def wait():
        await asyncio.sleep(0)
        kept.append(bytes(4 << 20))
    try:
        with memwhy.phase("block \\0 \\udc80 é"):
            kept.append(bytes(5 << 20))
            raise KeyError
    except KeyError:
        pass
    assert [call(1, other=i) for i in range(2)] == [0, 1] and call.__doc__ == "Its own words."
    assert list(generate()) == [1]
    asyncio.run(wait())
"""


def test_a_phase_is_a_block_or_a_decorator():
    assert kept_by_phase(record(*script(PHASES), env=WITH_PACKAGE)) == {
        "block \\0 \\udc80 é": (1, 5),
        "call": (2, 2),
        "generator": (1, 3),
        "coroutine": (1, 4),
    }


def test_without_memwhy_phases_do_nothing():
    assert execute(script(PHASES), env=WITH_PACKAGE).stderr == ""


def test_the_import_loads_no_other_module():
    code = "import os, sys, time, __future__; old = set(sys.modules); import memwhy; "
    code += "print(*sorted(set(sys.modules) - old))"
    loaded = succeed([sys.executable, "-S", "-c", code], env=WITH_PACKAGE)
    assert loaded.split() == ["memwhy", "memwhy._phase", "memwhy._probe"]


def test_a_decorator_without_a_name_is_refused():
    result = execute(script("memwhy.phase(print)"), env=WITH_PACKAGE)
    assert "TypeError: a phase needs a name" in result.stderr


@pytest.mark.parametrize("version", SUPPORTED[:7])
def test_record_has_only_its_block(version):
    verdict, data, text = output_of(
        """
        before = bytes(50 << 20)
        history = []
        with memwhy.record() as r, memwhy.phase("eval"):
            for step in range(100):
                history.append(bytes(1 << 20))
        after = bytes(70 << 20)
        report = r.report()
        print(json.dumps([report.verdict, report.data, str(report)]))
        """,
        python=python_for(version),
    )
    process = data["processes"][0]
    assert verdict == "growing" and "history keeps it" in " ".join(text.split())
    assert process["domains"][0]["peak_bytes"] // MIB == 100
    assert kept_by_phase(data) == {"eval": (1, 100)}
    assert process["phases"][0]["keeper"] == "history"


def test_record_can_be_used_again_and_keeps_a_file_where_asked():
    folders = output_of(
        """
        import os
        os.environ["TMPDIR"] = os.path.abspath("scratch")
        os.mkdir("scratch")
        for size in [3, 9]:
            with memwhy.record(f"100%p {size}.mwhy"):
                data = bytes(size << 20)
        print(json.dumps(os.listdir("scratch")))
        """
    )
    assert folders == []
    for size in [3, 9]:
        answer = read(recording=f"100%p {size}.mwhy")
        assert answer["processes"][0]["domains"][0]["peak_bytes"] // MIB == size
        assert answer["findings"][0]["summary"].startswith("At the end, data, a global bytes")


def test_an_exception_passes_through_and_the_report_is_there():
    peak = output_of(
        """
        try:
            with memwhy.record() as r:
                data = bytes(8 << 20)
                raise KeyError
        except KeyError:
            print(r.report()["processes"][0]["domains"][0]["peak_bytes"])
        """
    )
    assert peak // MIB == 8


def test_a_forked_child_does_not_end_the_recording():
    peak = output_of(
        """
        import os, sys
        with memwhy.record() as r:
            if not os.fork():
                sys.exit()
            os.wait()
            data = bytes(8 << 20)
        print(r.report()["processes"][0]["domains"][0]["peak_bytes"])
        """
    )
    assert peak // MIB == 8


def test_under_run_a_recorded_block_is_a_phase():
    command = script(
        """
        with memwhy.record() as r:
            data = bytes(8 << 20)
        assert r.report()["processes"][0]["phases"][0]["name"] == "record"
        """
    )
    assert kept_by_phase(record(*command, env=WITH_PACKAGE)) == {"record": (1, 8)}


def test_an_error_names_its_cause():
    result = execute(script("memwhy.record('no/folder').__enter__()"), env=WITH_PACKAGE)
    last = result.stderr.splitlines()[-1]
    assert "Error: " in last and "no/folder" in last and "No such file" in last


def test_keepers_asks_about_the_calling_process():
    keeper = output_of(
        """
        cache = {i: bytes(1 << 20) for i in range(30)}
        print(json.dumps(memwhy.keepers()["processes"][0]["keepers"][0]))
        """
    )
    # A stale word on a stack can share a block with it.
    assert keeper["name"] == "cache" and 27 * MIB < keeper["retained_bytes"] < 31 * MIB + 30 * PAGE


def test_the_module_is_the_command_and_leaves_no_trace_of_python():
    probe = ["run", "-q", "-o", "test.mwhy", "sh", "-c", "grep SigIgn /proc/self/status; env"]
    env = {**WITH_PACKAGE, "LC_ALL": "", "LC_CTYPE": "", "LANG": "C"}

    def seen_through(*command):
        lines = succeed([*command, *probe], env=env).splitlines()
        return sorted(line for line in lines if not line.startswith("MEMWHY_"))

    assert seen_through(sys.executable, "-m", "memwhy") == seen_through(MEMWHY)
    assert execute([sys.executable, "-m", "memwhy", "nonsense"], env=env).returncode == 2


def test_the_versions_agree():
    assert succeed([MEMWHY, "--version"]).split()[-1] == output_of(
        "print(json.dumps(memwhy.__version__))"
    )


def test_a_path_that_cannot_be_used_is_named():
    result = execute(script("with memwhy.record(), memwhy.record('inner'): pass"), env=WITH_PACKAGE)
    assert result.returncode == 0 and "inner is not written" in result.stderr
