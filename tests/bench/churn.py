"""Processes and threads that come and go, while the daemon is stopped, killed and started.

The daemon has two long lives, with bursts of restarts before, between and after them. A process
that ends while no daemon runs keeps only what it flushed, so around restarts all of them flush.
"""

import itertools
import os
import random
import statistics
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from typing import IO, NamedTuple

from tests.bench.crowd import running
from tests.bench.figures import Figure, resident_mb
from tests.bench.listing import every_job
from tests.e2e.harness import BUILD, Daemon, wait_for

ON_REQUEST = "it takes half an hour"

MINUTES = float(os.environ.get("MILLIMON_CHURN_MINUTES", 30))
LONG_LIFE_SHARE = 0.4  # of the run, for each of the two
# Ended jobs can be joined for a minute, and a minute of bins is kept in full.
FILLING_S = 70
TICK_S = 0.1
# What was not flushed is stored within 0.9 s.
BEFORE_RESTART_S = 3
# The forking job is to be at its limit before anything is compared.
JOB_PROCESSES = 256
ENDINGS = ("exit", "kill", "exec", "flush")
CLIENTS = ("threads", "forks")


class Sample(NamedTuple):
    resident_mb: float
    descriptors: int


Life = dict[str, list[Sample]]  # of the daemon and of each long-lived client


class Churn:
    def __init__(self, daemon: Daemon, ledger: IO[str]) -> None:
        self.daemon, self.ledger = daemon, ledger
        self.rng = random.Random(1)
        self.numbers = itertools.count()
        self.stops = itertools.cycle([daemon.kill, daemon.stop])
        self.restarts = 0
        self.clients = {name: self.launch(name, name) for name in CLIENTS}
        self.short: list[subprocess.Popen[bytes]] = []

    def launch(self, job: str, *arguments: str) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            [BUILD / "bin" / "bench_churn", *arguments], stdout=self.ledger, bufsize=0,
            stdin=subprocess.PIPE if job in CLIENTS else subprocess.DEVNULL,
            env=self.daemon.environment(MILLIMON_JOB=job))

    def run(self, seconds: float, endings: tuple[str, ...]) -> None:
        """Each tick starts a job of two processes, and a child of the forking client."""
        forks = self.clients["forks"].stdin
        assert forks
        for _ in range(round(seconds / TICK_S)):
            self.short = [process for process in self.short if process.poll() is None]
            self.short.append(
                self.launch(f"short-{next(self.numbers)}", "job", self.rng.choice(endings)))
            forks.write(f"{self.rng.choice(endings)}\n".encode())
            time.sleep(TICK_S)

    def restart_for(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        self.run(BEFORE_RESTART_S, ("flush",))
        while time.monotonic() < end:
            self.run(self.rng.uniform(1, 4), ("flush",))
            time.sleep(self.rng.uniform(0, 0.02))  # a tick's processes are in mid-life
            next(self.stops)()
            self.run(self.rng.uniform(0, 1.5), ("flush",))
            self.daemon.start()
            self.restarts += 1

    def live_long(self, seconds: float) -> Life:
        """Samples each second, once the daemon has filled up."""
        end = time.monotonic() + seconds
        pids = {"daemon": self.daemon.process.pid}
        pids.update({f"client with {name}": client.pid for name, client in self.clients.items()})
        life: Life = {name: [] for name in pids}
        self.run(FILLING_S, ENDINGS)
        while time.monotonic() < end:
            self.run(1, ENDINGS)
            for name, pid in pids.items():
                life[name].append(Sample(resident_mb(pid), len(os.listdir(f"/proc/{pid}/fd"))))
        return life

    def finish(self) -> None:
        for process in [*self.clients.values(), *self.short]:
            process.communicate(timeout=90)


def growth(what: str, earlier: list[Sample], later: list[Sample]) -> Iterator[Figure]:
    """Descriptors by the least, since each short process holds some for a moment."""
    before_mb, after_mb = (statistics.median(sample.resident_mb for sample in samples)
                           for samples in (earlier, later))
    before, after = (min(sample.descriptors for sample in samples) for samples in (earlier, later))
    yield Figure(f"{what}: memory", after_mb / before_mb, "x", at_most=1.1,
                 detail=f"{after_mb:.2f} MB / {before_mb:.2f} MB")
    yield Figure(f"{what}: more descriptors", after - before, at_most=0, detail=f"of {after}")


def flatness(first: Life, second: Life) -> Iterator[Figure]:
    """Compares the first and last thirds of what was sampled."""
    third = min(len(first["daemon"]), len(second["daemon"])) // 3
    for name in first:
        if name == "daemon":
            yield from growth("daemon, within a life", first[name][:third], first[name][-third:])
            yield from growth("daemon, within another", second[name][:third], second[name][-third:])
            yield from growth("daemon, across lives", first[name][-third:], second[name][-third:])
        else:
            yield from growth(name, first[name][:third], second[name][-third:])


def exactness(daemon: Daemon, ledger: list[str]) -> Iterator[Figure]:
    units: Counter[str] = Counter()
    for name, count in map(str.split, ledger):
        units[name] += int(count)
    events: Counter[str] = Counter()
    spans: Counter[str] = Counter()
    jobs, processes = list(every_job(daemon)), 0
    for job in jobs:
        for process in daemon.json("/report", job=job["id"])["processes"]:
            events[job["name"]] += process["events"]["count"]
            processes += process.get("folded", 1)
        spans[job["name"]] += daemon.regions(job=job["id"]).get("unit", {"count": 0})["count"]
    for what, served in (("events", events), ("spans", spans)):
        wrong = (units - served) + (served - units)
        yield Figure(f"{what} missing or extra", wrong.total(), at_most=0,
                     detail=f"of {units.total()} {' '.join(list(wrong)[:5])}")
    yield Figure("jobs missing or extra", abs(len(jobs) - len(units)), at_most=0,
                 detail=f"of {len(units)}")
    yield Figure("processes missing or extra", abs(processes - len(ledger)), at_most=0,
                 detail=f"of {len(ledger)}")


def bench_churn() -> Iterator[Figure]:
    long_life_s = MINUTES * 60 * LONG_LIFE_SHARE
    burst_s = (MINUTES * 60 - 2 * long_life_s) / 3
    if long_life_s < FILLING_S + 20:
        raise SystemExit("MILLIMON_CHURN_MINUTES must be at least 4, to see anything level off")
    with Daemon("--max-job-processes", JOB_PROCESSES) as daemon:
        path = daemon.start().folder / "ledger"
        with path.open("a") as ledger:
            churn, lives = Churn(daemon, ledger), []
            try:
                churn.restart_for(burst_s)
                for _ in range(2):
                    lives.append(churn.live_long(long_life_s))
                    churn.restart_for(burst_s)
            finally:
                churn.finish()
        wait_for(lambda: running(daemon) == 0)
        yield Figure("restarts, half of them after SIGKILL", churn.restarts,
                     detail=f"in {MINUTES:g} minutes")
        yield from flatness(*lives)
        yield from exactness(daemon, path.read_text().splitlines())
