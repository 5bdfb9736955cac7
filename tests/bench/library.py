"""What the library costs the program that calls it, with a daemon reading its boards."""

import json
import subprocess
from collections.abc import Iterator
from pathlib import Path

from tests.bench.figures import Figure, proc_field
from tests.e2e.harness import BUILD, ROOT, Daemon

TARGETS = {"region_1000": 1.45, "region_disabled": 0.1}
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


def bench_pair_memory() -> Iterator[Figure]:
    """All that either process gains counts, and the pages that they share count for both."""
    threads, regions = 50, 2000
    with Daemon() as daemon:
        program = daemon.start().spawn("bench_pairs", threads, regions)
        program.read_line()
        pids = {"program": program.pid, "daemon": daemon.process.pid}
        before_kb = {who: proc_field(pid, "status", "VmRSS") for who, pid in pids.items()}
        program.write_line("")
        program.read_line()
        for who, pid in pids.items():
            gain_kb = proc_field(pid, "status", "VmHWM") - before_kb[who]
            yield Figure(f"a pair of thread and region, in the {who}",
                         gain_kb * 1024 / (threads * regions), "B", at_most=600,
                         detail=f"{gain_kb / 1024:.1f} MB for {threads} x {regions}")
        assert [row["count"] for row in daemon.regions().values()] == [3 * threads] * regions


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
