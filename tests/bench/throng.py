"""Thousands of processes of one job, with an event and a region a second each.

Each process's library reads /proc twice a second, which for 8,000 takes more than two cores. So on
a machine with too few they are denied that, and their frames of usage have fewer fields.
"""

import contextlib
import os
import statistics
import subprocess
import time
from collections.abc import Iterator

from tests.bench.crowd import SECONDS, running
from tests.bench.figures import Figure, cpu_s, proc_field, resident_mb
from tests.e2e.harness import BUILD, Daemon, wait_for

SETTLING_S = 5
PATIENCE_S = 120
PROCESSES_PER_CORE = int(os.environ.get("MILLIMON_THRONG_PER_CORE", 1500))


def is_frugal(count: int) -> bool:
    return count > PROCESSES_PER_CORE * len(os.sched_getaffinity(0))


@contextlib.contextmanager
def throng(daemon: Daemon, count: int, counts: dict[int, int]) -> Iterator[None]:
    """Keeps them running. Afterwards `counts` has the number of events of each pid."""
    # As a session they get one share of the processors, and do not crowd out what measures them.
    with subprocess.Popen(
            [BUILD / "bin" / "bench_throng", str(count), *["frugal"] * is_frugal(count)],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True,
            env=daemon.environment(MILLIMON_JOB_KEY="throng")) as workers:
        wait_for(lambda: running(daemon) == count, PATIENCE_S)
        yield
        lines = workers.communicate(timeout=PATIENCE_S)[0].splitlines()
    counts.update((int(pid), int(events)) for pid, events in map(bytes.split, lines))
    assert workers.returncode == 0 and len(counts) == count
    wait_for(lambda: running(daemon) == 0)


def lost(daemon: Daemon, counts: dict[int, int]) -> Figure:
    """As the crowd's, but with the spans of all processes as one sum, and what the job admits."""
    report = daemon.json("/report")
    events = {process["pid"]: process["events"]["count"] for process in report["processes"]}
    losses = {"events": sum(abs(events.get(pid, 0) - count) for pid, count in counts.items()),
              "spans": abs(daemon.regions()["step"]["count"] - sum(counts.values())),
              **report["losses"]}
    return Figure("events and spans lost", sum(losses.values()), at_most=0,
                  detail=f"of {2 * sum(counts.values())}"
                  + "".join(f"; {count} {kind}" for kind, count in losses.items() if count))


def pace(daemon: Daemon) -> float:
    processes = daemon.json("/report")["processes"]
    return float(statistics.mean(process["events"]["per_second"] for process in processes))


def hold(count: int, most_percent: float, most_mb: float | None,
         *flags: object) -> Iterator[Figure]:
    counts: dict[int, int] = {}
    with Daemon(*flags) as daemon:
        pid = daemon.start().process.pid
        with throng(daemon, count, counts):
            time.sleep(SETTLING_S)
            before_s = cpu_s(pid)
            time.sleep(SECONDS)
            yield Figure("daemon CPU", (cpu_s(pid) - before_s) / SECONDS * 100, "%",
                         at_most=most_percent, detail="without /proc" if is_frugal(count) else "")
            yield Figure("daemon resident", resident_mb(pid), "MB", at_most=most_mb,
                         detail=f"{proc_field(pid, 'status', 'RssShmem') / 1024:.0f} MB of it are "
                                "the programs' own pages")
            yield Figure("processes held at once", running(daemon), at_least=count)
        yield lost(daemon, counts)
        # A machine that cannot keep the pace gives the daemon less to do.
        yield Figure("events of a process a second", pace(daemon), at_least=0.95)


def bench_throng_3000() -> Iterator[Figure]:
    return hold(3000, 8, 150)


def bench_throng_8000() -> Iterator[Figure]:
    return hold(8000, 20, None, "--max-processes-per-user", 8192, "--max-job-processes", 8192)
