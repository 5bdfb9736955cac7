"""Compiles libmillimon into the package, from the checkout that this file is in."""

import re
from pathlib import Path

from setuptools import Extension, setup

ROOT = Path(__file__).resolve().parents[2]
if not (ROOT / "proto").is_dir():
    raise SystemExit("millimon builds only inside its checkout, with pip 21.3 or later")
VERSION = re.findall(r"project\(millimon VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[0]


def files(suffix: str, *folders: str) -> list[str]:
    return sorted(str(path) for folder in folders for path in (ROOT / folder).rglob("*" + suffix))


# A plain shared library for ctypes, so it needs no Python headers. With libmillimon's own soname,
# native code that is loaded later uses this copy too, and their regions nest.
library = Extension(
    "millimon._libmillimon", sources=files(".c", "client-lib/src", "proto/sender"),
    depends=files(".h", "client-lib", "common", "proto"), include_dirs=[str(ROOT)],
    define_macros=[("_GNU_SOURCE", None), ("MILLIMON_SHARED", None),
                   ("MILLIMON_VERSION_STRING", f'"{VERSION}"')],
    extra_compile_args=["-std=gnu11", "-fvisibility=hidden", "-g0"], libraries=["dl"],
    extra_link_args=["-pthread", "-Wl,-z,nodelete,-z,now",
                     f"-Wl,-soname,libmillimon.so.{VERSION.split('.')[0]}",
                     f"-Wl,--version-script={ROOT / 'client-lib/millimon.map'}"])

setup(version=VERSION, ext_modules=[library], include_package_data=False)
