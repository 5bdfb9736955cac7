"""A thousand instrumented processes at once, each a job of its own."""

import contextlib
import subprocess
import time
from collections.abc import Iterator

from tests.bench.figures import Figure, cpu_s, proc_field, resident_mb
from tests.e2e.harness import BUILD, Daemon, wait_for

PROCESSES = 1000
SECONDS = 20


def running(daemon: Daemon) -> int:
    return int(daemon.json("/status")["processes_running"])


@contextlib.contextmanager
def crowd(daemon: Daemon, count: int, counts: dict[int, int]) -> Iterator[None]:
    """Keeps workers running. Afterwards `counts` has the number of events of each pid."""
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as leash:
        workers = [subprocess.Popen([BUILD / "bin" / "bench_worker"], env=daemon.environment(),
                                    stdin=leash.stdout, stdout=subprocess.PIPE)
                   for _ in range(count)]
        wait_for(lambda: running(daemon) == count)
        yield
    counts.update({worker.pid: int(worker.communicate(timeout=60)[0]) for worker in workers})
    wait_for(lambda: running(daemon) == 0)


def lost(daemon: Daemon, counts: dict[int, int]) -> int:
    """Events and spans that the workers counted and the daemon lacks, or the reverse."""
    missing = 2 * sum(counts.values())
    for job in daemon.json("/jobs", limit=len(counts))["jobs"]:
        process = daemon.only_process(job=job["id"])
        count = counts[process["pid"]]
        missing += abs(process["events"]["count"] - count) - count
        missing += abs(daemon.regions(job=job["id"])["step"]["count"] - count) - count
    return missing


def bench_crowd() -> Iterator[Figure]:
    counts: dict[int, int] = {}
    with Daemon() as daemon:
        pid = daemon.start().process.pid
        with crowd(daemon, PROCESSES, counts):
            time.sleep(2)
            before_s, before_bytes = cpu_s(pid), proc_field(pid, "io", "wchar")
            time.sleep(SECONDS)
            held = running(daemon)
            yield Figure("processes held at once", held, at_least=PROCESSES)
            yield Figure("daemon CPU", (cpu_s(pid) - before_s) / SECONDS * 100, "%")
            yield Figure("daemon resident", resident_mb(pid), "MB")
            written = proc_field(pid, "io", "wchar") - before_bytes
            yield Figure("written", written / SECONDS / 1e6, "MB/s")
        yield Figure("events and spans lost", lost(daemon, counts), at_most=0,
                     detail=f"of {2 * sum(counts.values())}")
