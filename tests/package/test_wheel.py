"""The wheel that `make wheel` has left."""

import json
import platform
import sys
import zipfile

import pytest
from harness import ROOT, succeed
from installed import Home, the_wheel


@pytest.fixture(scope="module")
def home():
    home = Home()
    home.succeed("pip", "install", "--no-index", home.copy(the_wheel()))
    yield home
    home.remove()


def test_auditwheel_accepts_it():
    assert the_wheel().name.endswith(f"-py3-none-manylinux_2_28_{platform.machine()}.whl")
    audit = json.loads(succeed([sys.executable, "-m", "auditwheel", "show", "--json", the_wheel()]))
    assert audit["overall_tag"] in [
        f"manylinux_2_{minor}_{platform.machine()}" for minor in range(17, 29)
    ]
    assert the_wheel().stat().st_size < 10_000_000


def test_it_has_a_licence_for_each_library_that_it_carries():
    with zipfile.ZipFile(the_wheel()) as wheel:
        names = wheel.namelist()
        [notice] = [wheel.read(name).decode() for name in names if name.endswith("licenses/NOTICE")]
    libraries = [
        name.split("/")[-1] for name in names if "/libexec/" in name and "probe" not in name
    ]
    assert libraries and all(library in notice for library in libraries)
    for text in ["LICENSE", "elfutils/COPYING-LGPLV3", "gnu/COPYING3", "jansson/LICENSE"]:
        assert any(name.endswith(f".dist-info/licenses/{text}") for name in names)


def test_every_command_works(home):
    home.try_every_command()


def test_it_needs_only_glibc_from_the_machine(home):
    glibc = ("libc.", "libm.", "libdl.", "libpthread.", "librt.")
    for file in ["bin/memwhy", "libexec/memwhy/libmemwhy-probe.so", "lib/libmemwhy-pool.so"]:
        lines = [line.strip() for line in home.succeed("ldd", home.prefix / file).splitlines()]
        outside = [line for line in lines if "=>" in line and str(home.prefix) not in line]
        assert outside and all(line.startswith(glibc) for line in outside)
        assert "/tmp" not in home.succeed("readelf", "-d", home.prefix / file)


def test_the_pool_links(home):
    flags = [f"-I{home.prefix}/include", f"-L{home.prefix}/lib", f"-Wl,-rpath,{home.prefix}/lib"]
    home.succeed("gcc", home.copy(ROOT / "examples/pool.c"), *flags, "-lmemwhy-pool", "-o", "pool")
    assert "(fragmented)" in home.execute("memwhy", "run", "./pool").stderr


def test_the_package_finds_its_command_without_the_path(home):
    code = (
        "import os, memwhy\n"
        "os.environ['PATH'] = ''\n"
        "with memwhy.record() as r, memwhy.phase('eval'): data = bytes(9 << 20)\n"
        "print(r.report()['processes'][0]['phases'][0]['keeper'])\n"
    )
    assert home.succeed("python", "-c", code) == "data\n"


def test_pytest_finds_the_plugin(home):
    [packages] = home.prefix.glob("lib/python3*/site-packages")
    assert (packages / "memwhy/py.typed").exists()
    usage = succeed([sys.executable, "-m", "pytest", "--help"], env={"PYTHONPATH": str(packages)})
    assert "--memwhy " in usage


def test_it_works_from_a_target_folder(home):
    home.succeed("pip", "install", "--no-index", "--target", "target", the_wheel().name)
    assert "Heap peak" in home.execute("target/bin/memwhy", "run", "ls").stderr
