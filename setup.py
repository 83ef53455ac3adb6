"""Builds the C code. Everything else about the package is in pyproject.toml."""

import platform
import sys
import tempfile
from glob import glob
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CCompilerError

SHUFFLE = "src/podreduce/shuffle/native"
FORMATS = "src/podreduce/io/formats/native"
TRACER = "src/podreduce/common/native"
# The formats use the shuffle's byte buffers and its encoding of text and values.
SHARED = [f"{SHUFFLE}/{name}.c" for name in ("text", "times", "values", "wire")]

PYTHON = f"python{sys.version_info.major}.{sys.version_info.minor}"
NO_COMPILER = f"""
podreduce cannot be built here: it needs a C compiler and Python's header files.
Install them, and then install podreduce again.

  Debian or Ubuntu:  sudo apt install build-essential {PYTHON}-dev
  Fedora:            sudo dnf install gcc {PYTHON}-devel
  macOS:             xcode-select --install
  Windows:           use WSL, since podreduce runs only on Linux and macOS
"""


class BuildWithCompilerCheck(build_ext):
    """Compiles a trivial file first, to tell a missing compiler from an error in our own code."""

    def build_extensions(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            probe = Path(folder, "probe.c")
            probe.write_text("#include <Python.h>\n")
            try:
                self.compiler.compile([str(probe)], output_dir=folder)
            except CCompilerError as error:
                sys.exit(f"{error}\n{NO_COMPILER}")
        super().build_extensions()


def extension(name: str, sources: list[str]) -> Extension:
    return Extension(
        name,
        sources=sorted(sources),
        depends=sorted(glob(f"{SHUFFLE}/*.h") + glob(f"{FORMATS}/*.h")),
        # -flto lets the per-pair path be inlined across its small files.
        extra_compile_args=["-O3", "-flto", "-fvisibility=hidden"],
        extra_link_args=["-O3", "-flto"],
    )


def tracers() -> list[Extension]:
    """The file tracer is no Python module, but a library to preload. Only Linux has it."""
    if sys.platform != "linux" or platform.machine() not in ("x86_64", "aarch64"):
        return []
    tracer = Extension(
        "podreduce.common.libtracer",
        sources=sorted(glob(f"{TRACER}/*.c")),
        depends=glob(f"{TRACER}/*.h"),
        libraries=["dl"],
        extra_compile_args=["-O2", "-fvisibility=hidden", "-U_FORTIFY_SOURCE"],
    )
    return [tracer]


setup(
    cmdclass={"build_ext": BuildWithCompilerCheck},
    ext_modules=[
        extension("podreduce.shuffle.core", glob(f"{SHUFFLE}/*.c")),
        extension("podreduce.io.formats.fast_paths", glob(f"{FORMATS}/*.c") + SHARED),
        *tracers(),
    ],
)
