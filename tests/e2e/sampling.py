"""What the tests of `--sample` share."""

import collections
import subprocess
from pathlib import Path

import pytest

from tests.e2e.harness import BUILD, Daemon, Process, wait_for
from tests.e2e.observing import MILLIMON, live_report

SOURCES = Path(__file__).parent / "programs" / "sampled"
FLAGS = ("-O2", "-g", "-fno-omit-frame-pointer")

needs_sampler = pytest.mark.skipif(not (BUILD / "bin" / "libmillimon_sampler.so").exists(),
                                   reason="built without libdw")


def build(daemon: Daemon, source: str, *flags: str, compiler: str = "gcc",
          name: str | None = None) -> Path:
    output = daemon.folder / (name or source)
    path, = SOURCES.glob(f"{source}.*")
    subprocess.run([compiler, *FLAGS, *flags, path, "-o", output], check=True)
    return output


def stacks(daemon: Daemon) -> collections.Counter[str]:
    rows = daemon.get("/profile", format="folded").body.decode().splitlines()
    return collections.Counter(
        {stack: int(weight) for stack, weight in (row.rsplit(" ", 1) for row in rows)})


def weight(daemon: Daemon, part: str) -> int:
    return sum(count for stack, count in stacks(daemon).items() if f";{part};" in f";{stack};")


def watch(daemon: Daemon, pid: int, *prefix: str) -> Process:
    """Returns once sampling has begun or failed."""
    watcher = daemon.spawn(*prefix, MILLIMON, "watch", "--quiet", "--sample=997", "--pid", pid)
    watcher.may_print_errors = True
    wait_for(lambda: "sample" in live_report(daemon)["notices"])
    return watcher
