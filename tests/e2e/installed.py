"""Installs the build under test, for the tests of what an installation holds."""

import os
import re
import subprocess
from pathlib import Path

from tests.e2e.harness import BUILD


def sanitized() -> bool:
    return bool(re.search(r"^CMAKE_C_FLAGS:.*-fsanitize", (BUILD / "CMakeCache.txt").read_text(),
                          re.MULTILINE))


def run(*command: object, **env: str) -> str:
    """Returns both outputs of a command that must succeed."""
    done = subprocess.run(list(map(str, command)), env=os.environ | env, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True, timeout=300)
    assert done.returncode == 0, done.stdout
    return done.stdout


def install(prefix: Path, **env: str) -> Path:
    run("cmake", "--install", BUILD, "--prefix", prefix, **env)
    return prefix
