"""Builds the shuffle's compiled core. Without a compiler, its Python twin serves."""

from glob import glob

from setuptools import Extension, setup

setup(
    ext_modules=[
        Extension(
            "podreduce.shuffle._native",
            sources=sorted(glob("src/podreduce/shuffle/native/*.c")),
            depends=sorted(glob("src/podreduce/shuffle/native/*.h")),
            # -flto lets the per-pair path be inlined across its small files.
            extra_compile_args=["-O3", "-flto", "-fvisibility=hidden"],
            extra_link_args=["-O3", "-flto"],
            optional=True,
        )
    ]
)
