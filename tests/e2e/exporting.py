"""Jobs with known figures, and the command that exports them."""

import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from tests.e2e import wire
from tests.e2e.command import millimon
from tests.e2e.harness import Daemon
from tests.e2e.wire import MS, SECOND, Type, call

FORMATS = "trace", "pprof", "perfmonmt", "projections", "prmon", "llvm", "folded", "csv"
ODD_NAMES = ['say "hi"', "two\nlines", "back\\", "=1+1", " @x", "-2,3", "\tt", "a;b", "é\u2028\x85"]


def long_ago_ms(daemon: Daemon, seconds: int = 10) -> int:
    """A monotonic time that is a whole ten seconds of the timeline."""
    offset_ms: int = daemon.json("/status")["timeline_offset_ms"]
    return (wire.now_ms() + offset_ms - seconds * 1000) // 10000 * 10000 - offset_ms


def join(daemon: Daemon, job: str, pid: int, start_ms: int, **options: Any) -> wire.Client:
    return daemon.connect(wire.hello(job, key=job, pid=pid, start_ticks=1, start_ns=start_ms * MS,
                                     **options))


def send_simulation(daemon: Daemon) -> None:
    start = long_ago_ms(daemon)
    at = [(start + 1000 * second) * MS for second in range(5)]
    join(daemon, "simulation", 70, start).flush(
        wire.define(Type.THREAD, 0, "main", 70), wire.define(Type.THREAD, 1, "worker", 71),
        wire.busy(start, [(29 * MS, 100 * MS)] * 30 + [(100 * MS, 100 * MS)] * 10, 100, thread=0),
        wire.busy(start + 1000, [(50 * MS, 100 * MS)] * 5, 100, thread=1),
        wire.define(Type.REGION, 1, "track"), wire.span(1, 3 * MS, 2 * MS, count=40),
        wire.define(Type.REGION, 2, "fit"), wire.span(2, MS, count=39), wire.span(2, 7 * MS),
        wire.phase(1, "Initialize", at[0], 0, (1000, 100, 90, 0)),
        wire.phase(2, "Execute", at[1], SECOND // 2, (1500, 400, 300, 0)),
        wire.phase(3, "", at[4], 3 * SECOND, (9000, 350, 310, 8)),
        wire.define(Type.STAT, 0, "hits"),
        *(wire.event(n, {0: -n}, cpu_ns=n * 1_500_000, wall_ns=n * 2 * MS, vmem_kb=2000 + 64 * n,
                     rss_kb=500 + n, **({"pss_kb": 900 - 7 * n // 2} if n % 2 == 0 else {}))
          for n in range(1, 41)),
        wire.usage(at[1], rss_kb=100, user_ns=SECOND // 2, rchar_bytes=10, threads=1, processes=1),
        wire.usage(at[2], rss_kb=400, user_ns=SECOND, rchar_bytes=20, threads=2, processes=1),
        wire.usage(at[4], user_ns=3 * SECOND, rchar_bytes=2**40, threads=2, processes=1),
        wire.sample(call("main", 2), call("work", 1), weight=60),
        wire.sample(call("main", 5), weight=7),
        wire.exited(time_ns=at[4]))


def send_ranks(daemon: Daemon) -> None:
    """Rank 1 joins first, and its stats are in another order."""
    start = long_ago_ms(daemon)
    for rank, stats in (1, ["b", "a", "pid"]), (0, ["a", "event"]):
        join(daemon, "ranks", 80 + rank, start, rank=rank).flush(
            *(wire.define(Type.STAT, index, name) for index, name in enumerate(stats)),
            wire.event(2**64 - 1 - rank, {n: 10 * rank + n for n in range(len(stats))},
                       rss_kb=100 + rank),
            wire.define(Type.THREAD, 0, f"rank{rank}", 80 + rank),
            wire.busy(start, [((10 + rank) * MS, 100 * MS)] * 10, 100, thread=0),
            wire.define(Type.REGION, 1, "step"), wire.span(1, MS, count=5 + rank),
            wire.usage((start + 1000) * MS, rss_kb=100 + rank, processes=1),
            wire.exited(time_ns=(start + 1000) * MS))


@pytest.fixture(scope="module")
def known() -> Iterator[Daemon]:
    """A daemon whose jobs the tests only read."""
    with Daemon() as daemon:
        send_simulation(daemon.start())
        send_ranks(daemon)
        daemon.connect(wire.hello("empty")).flush(wire.exited())
        daemon.connect(wire.hello("stripped")).flush(wire.sample(call("f", no_lines=True)))
        yield daemon


def export(daemon: Daemon, job: object, format: str, path: Path | str, *options: object,
           **settings: Any) -> subprocess.CompletedProcess[str]:
    return millimon(daemon, "export", job, "--format", format, "--output", path, *options,
                    **settings)


def contents(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in folder.iterdir()}
