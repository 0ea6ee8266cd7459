"""A compiler and libraries from conda-forge, for a wheel that runs on glibc 2.28 and later."""

from __future__ import annotations

import json
import platform
import shutil
import subprocess
from pathlib import Path

import cross

# conda-forge's name for each processor, and the version of GCC.
PLATFORMS = {"x86_64": ("linux-64", 13), "aarch64": ("linux-aarch64", 14)}
COMPRESSORS = ["bzip2", "liblzma-devel", "zlib", "zstd"]

# The libraries that the wheel carries, by package.
BUNDLED = {
    "elfutils": ["libdw.so.1", "libelf.so.1"],
    "bzip2": ["libbz2.so.1.0"],
    "jansson": ["libjansson.so.4"],
    "libexpat": ["libexpat.so.1"],
    "liblzma": ["liblzma.so.5"],
    "libzlib": ["libz.so.1"],
    "zstd": ["libzstd.so.1"],
}


def create(prefix: Path, *words: str) -> None:
    command = ["micromamba", "create", "--quiet", "--yes", "--prefix", str(prefix)]
    subprocess.run([*command, "--override-channels", "-c", "conda-forge", *words], check=True)


class Toolchain:
    """`tools` has what runs on this machine, and `libraries` what the wheel is linked with."""

    def __init__(self, folder: Path, processor: str) -> None:
        self.processor = processor
        self.platform, gcc = PLATFORMS[processor]
        self.host = f"{processor}-conda-linux-gnu"
        self.is_cross = processor != platform.machine()
        self.tools = folder / "tools"
        self.libraries = folder / "libraries" if self.is_cross else self.tools
        self.sources: dict[str, Path] = {}

        tools = [f"gcc_impl_{self.platform}={gcc}", f"sysroot_{self.platform}=2.28"]
        tools += ["pkg-config", "opencl-headers"]
        if self.is_cross:
            create(self.tools, *tools)
            create(self.libraries, "--platform", self.platform, *COMPRESSORS)
            shutil.copytree(self.tools / "include/CL", self.libraries / "include/CL")
        else:
            create(self.tools, *tools, *COMPRESSORS, "elfutils=0.194", "expat", "jansson")
        # With its specs, the compiler would write this folder into every file's search path.
        for specs in self.tools.glob("lib/gcc/*/*/specs"):
            specs.unlink()
        (self.libraries / "include/iconv.h").unlink(missing_ok=True)  # it would hide glibc's
        if self.is_cross:
            self.sources = cross.fetch_sources(folder / "sources")
            cross.build_libraries(self.sources, self.host, self.libraries, self.environment())

    def environment(self) -> dict[str, str]:
        return {
            "CC": f"{self.tools}/bin/{self.host}-gcc",
            "CFLAGS": f"-isystem {self.libraries}/include",
            "LDFLAGS": f"-L{self.libraries}/lib -Wl,-rpath-link,{self.libraries}/lib",
            "PKG_CONFIG": str(self.tools / "bin/pkg-config"),
            "PKG_CONFIG_PATH": str(self.libraries / "lib/pkgconfig"),
            "_PYTHON_HOST_PLATFORM": f"manylinux_2_28_{self.processor}",
        }

    def cmake_settings(self) -> dict[str, str]:
        """The build runs one of its own programs, to print the manual."""
        root = self.tools / self.host / "sysroot"
        emulator = (
            f"qemu-{self.processor};-L;{root};-E;LD_LIBRARY_PATH={self.libraries}/lib:{root}/lib64"
        )
        settings = {
            "CMAKE_SYSTEM_NAME": "Linux",
            "CMAKE_SYSTEM_PROCESSOR": self.processor,
            "CMAKE_CROSSCOMPILING_EMULATOR": emulator,
            "IBERTY": f"{self.libraries}/lib/libiberty.a",
        }
        return settings if self.is_cross else {}

    def gather_bundle(self, bundle: Path) -> None:
        """Copies the libraries and their licences, and completes the notice with their versions."""
        (bundle / "lib").mkdir(parents=True)
        paths = [*self.tools.glob("conda-meta/*.json"), *self.libraries.glob("conda-meta/*.json")]
        records = [json.loads(path.read_text()) for path in paths]
        packages = {record["name"]: record for record in records}

        def take_licences(name: str, folder: str) -> str:
            """Returns the package's name and version."""
            place = bundle / "licenses" / folder
            source = self.sources.get(name.replace("libexpat", "expat"))
            if not source:
                package = packages[name]
                shutil.copytree(Path(package["extracted_package_dir"], "info/licenses"), place)
                return "{name} {version} ({build}), {license}".format(**package)
            place.mkdir(parents=True)
            for text in (
                *source.glob("COPYING*"),
                *source.glob("LICENSE"),
                source / "debian/copyright",
            ):
                shutil.copy(text, place)
            return f"{cross.release_of(source)}, from Debian"

        gcc = f"GCC {packages[f'gcc_impl_{self.platform}']['version']}"
        lines = [
            f"  libiberty.a: {take_licences('libiberty', 'libiberty') if self.is_cross else gcc}\n"
        ]
        for name, libraries in BUNDLED.items():
            for library in libraries:
                shutil.copy(self.libraries / "lib" / library, bundle / "lib")
            lines.append(f"  {', '.join(libraries)}: {take_licences(name, name)}\n")
        # The texts of the GNU licences, which elfutils and libiberty refer to but do not include.
        take_licences(f"binutils_impl_{self.platform}", "gnu")
        notice = Path(__file__).with_name("NOTICE.in").read_text()
        (bundle / "licenses/NOTICE").write_text(notice.replace("@PACKAGES@\n", "".join(lines)))
