"""A thousand instrumented processes at once, and a hundred pollers."""

import contextlib
import os
import statistics
import subprocess
import time
from collections.abc import Iterator

from tests.bench.figures import Figure, cpu_s, proc_field, resident_mb
from tests.bench.viewers import Viewers
from tests.e2e.harness import BUILD, Daemon, wait_for

PROCESSES = 1000
POLLERS = 100
MEMORY_MB = 200
SECONDS = float(os.environ.get("MILLIMON_CROWD_SECONDS", 30))
ONE_JOB = "/summary?job={job}&since={since}"
ALL_JOBS = "/summary?since={since}"


def running(daemon: Daemon) -> int:
    return int(daemon.json("/status")["processes_running"])


@contextlib.contextmanager
def crowd(daemon: Daemon, count: int, counts: dict[int, int], **env: str) -> Iterator[None]:
    """Keeps workers running. Afterwards `counts` has the number of events of each pid."""
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as leash:
        workers = [subprocess.Popen([BUILD / "bin" / "bench_worker"], stdin=leash.stdout,
                                    stdout=subprocess.PIPE, env=daemon.environment(**env))
                   for _ in range(count)]
        wait_for(lambda: running(daemon) == count)
        yield
    counts.update({worker.pid: int(worker.communicate(timeout=60)[0]) for worker in workers})
    wait_for(lambda: running(daemon) == 0)


def lost(daemon: Daemon, counts: dict[int, int]) -> int:
    """Events and spans that the workers counted and the daemon lacks, or the reverse."""
    missing, unseen = 0, dict(counts)
    for job in daemon.json("/jobs", limit=len(counts))["jobs"]:
        for process in daemon.json("/report", job=job["id"])["processes"]:
            count = unseen.pop(process["pid"])
            spans = daemon.regions(job=job["id"], pid=process["pid"])["step"]["count"]
            missing += abs(process["events"]["count"] - count) + abs(spans - count)
    return missing + 2 * sum(unseen.values())


def under_polls(daemon: Daemon, target: str, most_mb_s: float,
                seconds: float) -> Iterator[Figure]:
    pid = daemon.process.pid
    jobs = [job["id"] for job in daemon.json("/jobs", limit=POLLERS)["jobs"]]
    viewers = Viewers(daemon.port, {target: 0.1})
    before_s, before_bytes = cpu_s(pid), proc_field(pid, "io", "wchar")
    viewers.run(jobs * (POLLERS // len(jobs)), seconds)
    used_s, written = cpu_s(pid) - before_s, proc_field(pid, "io", "wchar") - before_bytes
    yield Figure("daemon CPU", used_s / seconds * 100, "%", at_most=15)
    yield Figure("written", written / seconds / 1e6, "MB/s", at_most=most_mb_s)
    percentiles = statistics.quantiles(viewers.delays_s, n=100)
    yield Figure("99% of replies within", percentiles[98] * 1000, "ms", at_most=10,
                 detail=f"median {percentiles[49] * 1000:.1f} ms, of {len(viewers.delays_s)}")


def memory(pid: int) -> tuple[float, float]:
    """All that is resident, and that less the workers' own pages, which the daemon maps."""
    resident = resident_mb(pid)
    return resident, resident - proc_field(pid, "status", "RssShmem") / 1024


def hold(targets: list[str], most_mb_s: float, seconds: float = SECONDS,
         **env: str) -> Iterator[Figure]:
    counts: dict[int, int] = {}
    with Daemon() as daemon:
        with crowd(daemon.start(), PROCESSES, counts, **env):
            time.sleep(10)  # until the workers have settled into their pace of measuring
            readings = []
            for target in targets:
                for figure in under_polls(daemon, target, most_mb_s, seconds):
                    figure.what += ", polling " + ("a job each" if target == ONE_JOB else "the sum")
                    yield figure
                readings.append(memory(daemon.process.pid))
            yield Figure("processes held at once", running(daemon), at_least=PROCESSES)
            for what, each in zip(("daemon resident", "of that, not the workers' own pages"),
                                  zip(*readings)):
                yield Figure(what, each[-1], "MB", at_most=MEMORY_MB,
                             detail=f"{each[0]:.0f} MB at half time" if len(each) > 1 else "")
        yield Figure("events and spans lost", lost(daemon, counts), at_most=0,
                     detail=f"of {2 * sum(counts.values())}")


def bench_crowd() -> Iterator[Figure]:
    """Each process is a job of its own."""
    return hold([ONE_JOB, ALL_JOBS], most_mb_s=1)


def bench_ranks() -> Iterator[Figure]:
    """All are one job."""
    return hold([ONE_JOB], 2, SECONDS, MILLIMON_JOB_KEY="ranks")
