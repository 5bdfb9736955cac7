"""Snapshots stored for each second of the daemon's CPU, against the lines that collectd's statsd
plugin takes in. A snapshot has six values and goes to disk; a line adds to one counter."""

import socket
import statistics
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from tests.bench.figures import Figure, cpu_s
from tests.e2e.harness import BUILD, Daemon, Process, wait_for

ROUNDS = 7
SNAPSHOTS = 1_000_000  # a round; all of them stay within the limit for a job
DATAGRAMS = 100_000  # a round
DATAGRAM_BYTES = 4095  # the most that collectd reads
MEMORY_FIELDS = ("vmem_kb", "rss_kb", "pss_kb", "swap_kb")

COLLECTD = BUILD.parent / "collectd-core"
CONFIGURATION = """
Hostname "bench"
FQDNLookup false
Interval 0.2
BaseDir "{folder}"
PluginDir "{package}/usr/lib/collectd"
TypesDB "{package}/usr/share/collectd/types.db"
LoadPlugin statsd
LoadPlugin csv
<Plugin statsd>
  Host "127.0.0.1"
  Port "{port}"
</Plugin>
<Plugin csv>
  DataDir "{folder}"
</Plugin>
"""


class Collectd:
    """Every line adds 1 to a counter, so the counters say how many it took in."""

    NAMES = ("cpu", "wall", "vmem", "rss", "pss", "swap")

    def __init__(self, daemon: Daemon, sender: socket.socket) -> None:
        with socket.socket(type=socket.SOCK_DGRAM) as probe:
            probe.bind(("127.0.0.1", 0))
            self.address = probe.getsockname()
        self.sender = sender
        self.folder = daemon.folder / "collectd"
        path = daemon.folder / "collectd.conf"
        path.write_text(CONFIGURATION.format(
            folder=self.folder, package=COLLECTD, port=self.address[1]))
        self.process = daemon.spawn(COLLECTD / "usr" / "sbin" / "collectd", "-f", "-C", path)
        self.process.may_print_errors = True
        wait_for(lambda: "Listening on" in self.process.errors())
        self.rounds = 0

    def counter(self, name: str) -> int:
        rows = [row for file in sorted(self.folder.glob(f"bench/statsd/derive-{name}-*"))
                for row in file.read_text().split("\n")[1:-1]]
        return int(rows[-1].partition(",")[2]) if rows else 0

    def taken(self) -> int:
        """Once it has worked through what is queued, and written its counters after that."""
        self.rounds += 1
        name = f"round{self.rounds}"
        wait_for(lambda: self.sender.sendto(f"{name}:1|c".encode(), self.address)
                 and self.counter(name))
        time.sleep(0.3)
        return sum(map(self.counter, self.NAMES))

    def rate(self) -> float:
        """Its queue is never empty, so it never pays for waking. It pays nothing for overflow."""
        lines = "".join(f"{name}:1|c\n" for name in self.NAMES).encode()
        datagram = lines * (DATAGRAM_BYTES // len(lines))
        before = sum(map(self.counter, self.NAMES))
        before_s = cpu_s(self.process.pid)
        for _ in range(DATAGRAMS):
            self.sender.sendto(datagram, self.address)
        spent_s = cpu_s(self.process.pid) - before_s
        return (self.taken() - before) / spent_s


def storing_rate(daemon: Daemon, program: Process, samples: list[list[int]]) -> float:
    """Adds the round's last snapshot to the samples."""
    before_s = cpu_s(daemon.process.pid)
    program.write_line(str(SNAPSHOTS))
    samples.append([int(word) for word in program.read_line().split()])
    return SNAPSHOTS / (cpu_s(daemon.process.pid) - before_s)


def lost(daemon: Daemon, samples: list[list[int]]) -> int:
    """Reads every snapshot's row back, and checks the values of the samples."""
    job = daemon.jobs()[0]["id"]
    for number, cpu_ns, *memory_kb in samples:
        event = daemon.json(f"/events/{number}", job=job)
        assert [round(event["cpu_s"] * 1e9), *map(event.get, MEMORY_FIELDS)] == [cpu_ns, *memory_kb]
    rows, page = 0, 100_000
    for first in range(0, ROUNDS * SNAPSHOTS, page):
        reply = daemon.get("/events", job=job, encoding="csv", from_=first, to=first + page - 1,
                           limit=page)
        assert reply.status == 200, reply.body
        rows += reply.body.count(b"\n") - 1
    return abs(ROUNDS * SNAPSHOTS - rows)


def bench_intake() -> Iterator[Figure]:
    samples: list[list[int]] = []
    with Daemon() as daemon, socket.socket(type=socket.SOCK_DGRAM) as sender:
        program = daemon.start().spawn("bench_snapshots")
        collectd = Collectd(daemon, sender)
        rounds = [(storing_rate(daemon, program, samples), collectd.rate()) for _ in range(ROUNDS)]
        # Neither gets to save anything after the time was taken.
        daemon.kill()
        program.kill()
        missing = lost(daemon.start(), samples)
    ours, theirs = (statistics.median(each[side] for each in rounds) for side in (0, 1))
    yield Figure("values stored / collectd's records, a CPU-second",
                 len(Collectd.NAMES) * statistics.median(a / b for a, b in rounds), "x", at_least=4,
                 detail=f"{ours / 1e6:.2f} M snapshots of six / {theirs / 1e6:.2f} M")
    yield Figure("snapshots missing after SIGKILL and a restart", missing, at_most=0,
                 detail=f"of {ROUNDS * SNAPSHOTS}")


def longest_hold_s(daemon: Daemon, stop: threading.Event, holds: list[float]) -> None:
    """Notes the CPU time that the loop's thread spends on other work during each small request."""
    def loop_s() -> float:
        pid = daemon.process.pid
        return int(Path(f"/proc/{pid}/task/{pid}/schedstat").read_text().split()[0]) / 1e9

    while not stop.wait(0.005):
        before_s = loop_s()
        daemon.get("/healthz")
        holds.append(loop_s() - before_s)


def bench_shuffled() -> Iterator[Figure]:
    """A cost that is linear in the events makes every million cost alike."""
    with Daemon() as daemon:
        program = daemon.start().spawn("bench_snapshots")
        ordered = statistics.median(storing_rate(daemon, program, []) for _ in range(3))
        program.finish()
        program = daemon.spawn("bench_snapshots", "scattered", MILLIMON_JOB="shuffled")
        rates = [storing_rate(daemon, program, []) for _ in range(4)]
        stop = threading.Event()
        holds: list[float] = []
        prober = threading.Thread(target=longest_hold_s, args=(daemon, stop, holds))
        prober.start()
        storing_rate(daemon, program, [])
        count = daemon.only_process(job="shuffled")["events"]["count"]
        stop.set()
        prober.join()
    yield Figure("shuffled numbers: CPU for the 4th million / the 1st", rates[0] / rates[-1], "x",
                 at_most=1.5, detail=" ".join(f"{1e6 / rate:.2f}" for rate in rates) + " s")
    yield Figure("shuffled numbers: CPU / that in order", ordered / rates[-1], "x",
                 detail=f"in order {1e6 / ordered:.2f} s a million")
    yield Figure("longest hold of the loop / CPU for a million", max(holds) * rates[-1] / SNAPSHOTS,
                 "x", at_most=0.1, detail=f"{1000 * max(holds):.0f} ms")
    yield Figure("shuffled snapshots missing", abs(5 * SNAPSHOTS - count), at_most=0)
