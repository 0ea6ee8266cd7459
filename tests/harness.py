"""Builds the test programs, runs memwhy, and picks its JSON apart. Each test has its own folder."""

import functools
import json
import os
import platform
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import jsonschema
import pytest
from aarch64.compiler import COMPILERS, compile_outside

ROOT = Path(__file__).resolve().parents[1]
PROGRAMS = ROOT / "tests" / "programs"
LOADS = ROOT / "bench" / "loads"
INCLUDE = f"-I{ROOT}/include"
BUILD = Path(os.environ.get("MEMWHY_BUILD", ROOT / "build"))
# What is tested: the build, or an installed tree such as the wheel's.
TREE = Path(os.environ.get("MEMWHY_TREE", BUILD))
IS_EMULATED = "MEMWHY_EMULATED" in os.environ  # see aarch64/machine.py
SLOWNESS = 10 if IS_EMULATED else 1  # for a time that a program allows memwhy
IS_X86 = platform.machine() == "x86_64"
PAGE = resource.getpagesize()
LIBRARIES = TREE / "lib"
POOL = (INCLUDE, f"-L{LIBRARIES}", "-lmemwhy-pool", f"-Wl,-rpath,{LIBRARIES}")
MEMWHY = str(TREE / "bin" / "memwhy")
# The build with ASan and UBSan. Tests use it for the commands that do not start a program.
SANITIZED = MEMWHY if TREE != BUILD or IS_EMULATED else str(TREE / "tests" / "memwhy-sanitized")
# The environment in which Python finds the package.
WITH_PACKAGE = {"PYTHONPATH": str(LIBRARIES / "site-packages")}
needs_build = pytest.mark.skipif(
    "MEMWHY_TREE" in os.environ, reason="it is about the build's folder"
)
needs_x86 = pytest.mark.skipif(not IS_X86, reason="it is about x86-64")
RECORDING = "test.mwhy"
cache = None  # the folder for built programs, which conftest.py sets


def execute(command, *, env=None, limits=None, **options):
    def set_limits():
        for limit, value in {resource.RLIMIT_CORE: 0, **(limits or {})}.items():
            resource.setrlimit(limit, (value, value))

    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    options.setdefault("timeout", 300)
    return subprocess.run(
        [str(word) for word in command],
        env={**os.environ, **(env or {})},
        preexec_fn=set_limits,
        capture_output=True,
        text=True,
        errors="replace",
        **options,
    )


def succeed(command, **options):
    result = execute(command, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


@functools.cache
def build(source, *flags, name=None, compiler=None):
    """Compiles a test program once, optimised and without frame pointers, as programs ship."""
    source = PROGRAMS / source
    output = Path(tempfile.mkdtemp(dir=cache)) / (name or source.stem)
    if source.suffix == ".rs":
        command = ["rustc", "--edition=2021", "-g", *["-O"] * ("-Copt-level=0" not in flags)]
    else:
        default = "g++" if source.suffix == ".cc" else "gcc"
        standard = ["-std=gnu++17"] if source.suffix == ".cc" else []
        command = [compiler or default, *standard, "-O2", "-g", "-w", "-pthread"]
        command.append("-fomit-frame-pointer")
    libraries = [] if source.suffix == ".rs" else ["-ldl", "-lrt"]  # apart from libc before 2.34
    command += [source, "-o", output, *flags, *libraries]
    if IS_EMULATED and command[0] in COMPILERS:
        compile_outside(command, output)
    else:
        succeed(command)
    return output


def system_library(name):
    path = succeed(["gcc", f"-print-file-name={name}"]).strip()
    assert os.path.isabs(path), f"{name} is not installed"
    return path


def line_of(source, marker):
    lines = (PROGRAMS / source).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if marker in line)


def run_command(*command):
    return [MEMWHY, "run", "-o", RECORDING, "--", *map(str, command)]


def run(*command, **options):
    return execute(run_command(*command), **options)


def report(*options, recording=RECORDING):
    return succeed([SANITIZED, "report", *options, recording])


def close_up(schema):
    """Forbids unlisted keys. The published schema allows them, but ours must all be listed."""
    if isinstance(schema, dict):
        for member in schema.values():
            close_up(member)
        if "properties" in schema:
            schema["additionalProperties"] = False
    return schema


SCHEMA = jsonschema.Draft202012Validator(
    close_up(json.loads((ROOT / "docs/schema.json").read_text()))
)


def abridged(value):
    """Keeps the first two items and the last of each list, since validation is slow."""
    if isinstance(value, dict):
        return {key: abridged(member) for key, member in value.items()}
    return (
        [abridged(item) for item in value[:2] + value[2:][-1:]]
        if isinstance(value, list)
        else value
    )


def parse(text):
    answer = json.loads(text)
    SCHEMA.validate(abridged(answer))
    return answer


def read(*options, recording=RECORDING):
    return parse(report("--format=json", "--top=0", *options, recording=recording))


def quickly_read(*options):
    """Like `read`, without the sanitizers or the schema: for a loop or a huge recording."""
    return json.loads(succeed([MEMWHY, "report", "--format=json", "--top=0", *options, RECORDING]))


def record(*command, status=0, **options):
    result = run(*command, **options)
    assert result.returncode == status, result.stderr
    return read()


def domain(answer, name="heap", process=0):
    return next(found for found in answer["processes"][process]["domains"] if found["name"] == name)


def functions(site):
    """The function names in a stack, innermost first and without their parameters."""
    return [frame.get("function", "").split("(")[0] for frame in site["stack"]]


def sites_in(found, function):
    return [site for site in found["sites"] if function in functions(site)]


def total(found, function, measure="live_bytes"):
    return sum(site[measure] for site in sites_in(found, function))


def kinds(answer):
    return [finding["kind"] for finding in answer["findings"]]


def flat(text):
    """Undoes the wrapping of lines."""
    return " ".join(text.split())


def refusal(*arguments, status=2, **options):
    """Requires memwhy to refuse these arguments with a one-line error, and returns the line."""
    result = execute([MEMWHY if arguments[:1] == ("run",) else SANITIZED, *arguments], **options)
    assert (result.returncode, result.stdout) == (status, ""), result.stderr
    assert result.stderr.startswith("memwhy: ") and result.stderr.count("\n") == 1
    return result.stderr


def explain_text(path, *options, **settings):
    return succeed([SANITIZED, "explain", *options, path], **settings)


def explain(path, *options, **settings):
    return parse(explain_text(path, "--format=json", *options, **settings))


def lines_in(site):
    return [frame.get("line") for frame in site["stack"]]


def standin(*flags):
    """The stand-in for the CUDA driver."""
    name = "libcuda.so.1"
    return build("cuda/standin.c", "-shared", "-fPIC", f"-Wl,-soname,{name}", *flags, name=name)


PYTHONS = dict(line.split() for line in succeed([ROOT / "scripts/find-pythons"]).splitlines())
SUPPORTED = [f"3.{minor}" for minor in range(8, 16)] + ["system"]
FREE_THREADED = ["3.13t", "3.14t"]


def python_for(version):
    if version not in PYTHONS:
        pytest.skip(f"there is no Python {version} here")
    return PYTHONS[version]


NASTY = "<img src=x onerror=alert(1)><script>alert(2)</script><!--\x1b[2J;tail#\ntail"


def record_nasty():
    """Records a program with markup, separators and invalid UTF-8 in its names and command."""
    Path("job.py").write_text(
        "import sys\n"
        "def grab(): return bytes(9 << 20)  # </script><img src=x onerror=alert(3)>\n"
        "name = sys.argv[1].replace('/', '|')\n"
        "grab.__code__ = grab.__code__.replace(co_name=name, co_qualname=name, "
        "co_filename=sys.argv[1] + '\\udcff')\n"
        "kept = grab()\n"
    )
    return record(sys.executable, "job.py", NASTY)
