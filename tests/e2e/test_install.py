"""An installed copy serves C and C++ programs, through pkg-config and through CMake."""

import os
import re
import shlex
import subprocess

import pytest

from tests.e2e.harness import BUILD, ROOT

HELLO = ROOT / "client-lib/examples/hello.c"


def run(*command, **env):
    return subprocess.run(command, env=os.environ | env, check=True, stdout=subprocess.PIPE,
                          text=True, timeout=120).stdout


@pytest.fixture
def flags():
    """A library built with a sanitizer needs it in the program too."""
    return re.search(r"^CMAKE_C_FLAGS:STRING=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.M)[1]


@pytest.fixture
def prefix(tmp_path):
    run("cmake", "--install", BUILD, "--prefix", tmp_path / "prefix")
    return tmp_path / "prefix"


def test_cpp_with_pkg_config(daemon, prefix, flags, tmp_path):
    (package,) = prefix.rglob("millimon.pc")
    found = run("pkg-config", "--cflags", "--libs", "millimon", PKG_CONFIG_PATH=str(package.parent))
    run("c++", "-Wall", "-Wextra", "-Werror", "-x", "c++", HELLO, "-o", tmp_path / "hello",
        *shlex.split(flags), *shlex.split(found))
    assert daemon.spawn(tmp_path / "hello", LD_LIBRARY_PATH=str(package.parents[1])).wait() == 0
    assert daemon.final_report()["processes"][0]["events"]["count"] == 1000
    assert os.access(prefix / "bin/millimond", os.X_OK)


def test_static_c_with_cmake(daemon, prefix, flags, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.21)
        project(user C)
        find_package(millimon REQUIRED)
        foreach(library millimon static)
          add_executable(with_${{library}} "{HELLO}")
          target_link_libraries(with_${{library}} PRIVATE millimon::${{library}})
        endforeach()
    """)
    run("cmake", "-S", tmp_path, "-B", tmp_path / "build", "-G", "Ninja",
        f"-DCMAKE_PREFIX_PATH={prefix}", f"-DCMAKE_C_FLAGS={flags}")
    run("cmake", "--build", tmp_path / "build")
    assert daemon.spawn(tmp_path / "build/with_static").wait() == 0
    assert daemon.final_report()["processes"][0]["events"]["count"] == 1000
