"""What the library costs the program that calls it, with a daemon reading its boards."""

import json
import subprocess
from collections.abc import Iterator
from pathlib import Path

from tests.bench.figures import Figure
from tests.e2e.harness import BUILD, ROOT, Daemon

TARGETS = {"region_1000": 1.4, "region_disabled": 0.1}
DEFAULT_TARGET = 1.25
LTTNG_EVENT_LEAST_BYTES = 8  # a compact header and the region


def output_lines(daemon: Daemon, *command: Path, **env: str) -> list[bytes]:
    return subprocess.run(command, env=daemon.environment(**env), stdout=subprocess.PIPE,
                          check=True, timeout=300).stdout.splitlines()


def ratios(program: str, baseline: str, **env: str) -> Iterator[Figure]:
    with Daemon() as daemon:
        lines = output_lines(daemon.start(), BUILD / "bin" / program, **env)
    for result in map(json.loads, lines):
        yield Figure(f"{result['name']} / {baseline}", result["ratio"], "x",
                     at_most=TARGETS.get(result["name"].removesuffix("_two_threads"),
                                         DEFAULT_TARGET),
                     detail=f"{result['subject_ns']:.1f} ns / {result['baseline_ns']:.1f} ns")


def leads(lines: list[bytes], peer: str, at_least: float) -> Iterator[Figure]:
    for result in map(json.loads, lines):
        theirs_ns, ours_ns = result["baseline_ns"], result["subject_ns"]
        yield Figure(f"{peer} / begin and end, {result['name']}", theirs_ns / ours_ns, "x",
                     at_least=at_least, detail=f"{theirs_ns:.1f} ns / {ours_ns:.1f} ns")


def bench_regions() -> Iterator[Figure]:
    yield from ratios("bench_region", "two timestamps")
    yield from ratios("bench_disabled", "two timestamps", MILLIMON_DISABLE="1")


def bench_regions_pcp() -> Iterator[Figure]:
    with Daemon() as daemon:
        (daemon.folder / "mmv").mkdir()
        lines = output_lines(daemon.start(), BUILD / "bin" / "bench_mmv",
                             PCP_TMP_DIR=str(daemon.folder))
    return leads(lines, "PCP mmv interval", at_least=2)


def bench_regions_lttng() -> Iterator[Figure]:
    with Daemon() as daemon:
        *lines, events = output_lines(
            daemon.start(), ROOT / "tests" / "bench" / "peers" / "traced.sh",
            BUILD.parent / "lttng-tools", daemon.folder, BUILD / "bin" / "bench_lttng")
        size = sum(file.stat().st_size for file in daemon.folder.glob("trace/**/pairs_*[0-9]"))
        log = (daemon.folder / "control.log").read_text()
    assert "discarded" not in log and size >= int(events) * LTTNG_EVENT_LEAST_BYTES, \
        f"LTTng did not record all {int(events)} events: its trace has {size} bytes\n{log}"
    return leads(lines, "LTTng pair", at_least=4)


def bench_events() -> Iterator[Figure]:
    return ratios("bench_event", "(CPU clock + statm)")
