"""What the library costs the program that calls it, with a daemon reading its boards."""

import json
import subprocess
from collections.abc import Iterator

from tests.bench.figures import Figure
from tests.e2e.harness import BUILD, Daemon

TARGETS = {"region_disabled": 0.1}
DEFAULT_TARGET = 1.5


def ratios(program: str, baseline: str) -> Iterator[Figure]:
    with Daemon() as daemon:
        output = subprocess.run([BUILD / "bin" / program], env=daemon.start().environment(),
                                stdout=subprocess.PIPE, check=True, timeout=300).stdout
    for result in map(json.loads, output.splitlines()):
        yield Figure(f"{result['name']} / {baseline}", result["ratio"], "x",
                     at_most=TARGETS.get(result["name"], DEFAULT_TARGET),
                     detail=f"{result['subject_ns']:.1f} ns / {result['baseline_ns']:.1f} ns")


def bench_regions() -> Iterator[Figure]:
    return ratios("bench_region", "two timestamps")


def bench_events() -> Iterator[Figure]:
    return ratios("bench_event", "(CPU clock + statm)")
