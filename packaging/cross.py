"""The libraries for a wheel of another processor, for which conda-forge has too few.

They are built from the source packages of this machine's Debian release.
"""

from __future__ import annotations

import os
import subprocess
from pathlib import Path

SOURCES = ["elfutils", "expat", "jansson", "libiberty"]


def fetch_sources(folder: Path) -> dict[str, Path]:
    """Unpacks each in `folder`, and leaves this machine's own package lists alone."""
    question = ["apt-get", "indextargets", "--no-release-info", "--format=$(REPO_URI) $(RELEASE)"]
    places = subprocess.check_output([*question, "Component: main"], text=True).splitlines()
    system = Path("/etc/os-release").read_text()
    lines = {
        f"deb-src {place} main\n"
        for place in places
        if f"VERSION_CODENAME={place.split()[1].removesuffix('-security')}\n" in system
    }
    (folder / "lists/partial").mkdir(parents=True)
    (folder / "sources.list").write_text("".join(lines))
    settings = {
        "Dir::State::lists": folder / "lists",
        "Dir::Cache": folder,
        "Dir::Etc::sourcelist": folder / "sources.list",
        "Dir::Etc::sourceparts": folder / "lists/partial",
        "APT::Sandbox::User": os.environ.get("USER", "root"),
    }
    apt = ["apt-get", "-qq", *(f"-o{name}={value}" for name, value in settings.items())]
    for words in ["update"], ["source", *SOURCES]:
        subprocess.run([*apt, *words], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return {name: next(folder.glob(f"{name}-*/debian")).parent for name in SOURCES}


def build_libraries(sources: dict[str, Path], host: str, prefix: Path, env: dict[str, str]) -> None:
    """Installs them into `prefix`. `env` names the compiler for `host`."""
    configure = f'./configure -q --host={host} --prefix="$PREFIX" --disable-nls'
    make = f"make -s V=0 -j{os.cpu_count()}"

    def by_cmake(*options: str) -> str:
        settings = " ".join(f"-D{option}" for option in ("CMAKE_SYSTEM_NAME=Linux", *options))
        places = '-DCMAKE_INSTALL_PREFIX="$PREFIX" -DCMAKE_INSTALL_LIBDIR=lib'
        return f"cmake -B out {places} {settings} && {make} -C out install"

    libraries = "lib libelf libcpu backends libebl libdwelf libdwfl libdw"
    scripts = {
        "elfutils": f"{configure} --disable-debuginfod --enable-libdebuginfod=no"
        f" && for part in {libraries} config; do {make} -C $part install || exit; done"
        ' && cp version.h "$PREFIX/include/elfutils"',
        # Debian's patches need this macro to have a value, as its own build gives it.
        "expat": "cd expat && sed -i 's/cmakedefine XML_DTD$/& 1/' expat_config.h.cmake && "
        + by_cmake(*(f"EXPAT_BUILD_{part}=OFF" for part in ("TOOLS", "EXAMPLES", "TESTS", "DOCS"))),
        "jansson": by_cmake(
            "JANSSON_BUILD_SHARED_LIBS=ON",
            "JANSSON_BUILD_DOCS=OFF",
            "JANSSON_WITHOUT_TESTS=ON",
            "JANSSON_EXAMPLES=OFF",
        ),
        "libiberty": f"cd libiberty && {configure} && {make}"
        ' && cp libiberty.a "$PREFIX/lib" && cp -r ../include "$PREFIX/include/libiberty"',
    }
    flags = f"{env['CFLAGS']} -O2 -fPIC -w -mbranch-protection=standard"
    for name, script in scripts.items():
        settings = {**os.environ, **env, "PREFIX": str(prefix), "CFLAGS": flags}
        command = ["sh", "-ec", script]
        subprocess.run(command, cwd=sources[name], env=settings, check=True)


def release_of(source: Path) -> str:
    """The name and Debian's version."""
    return " ".join((source / "debian/changelog").read_text().split()[:2])
