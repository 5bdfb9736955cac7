"""The longest that other work keeps a request waiting.

Another process asks for /healthz every 2 ms, on a new connection. Its longest wait is the figure.
Beside it stands the most CPU time that the daemon's loop used during one wait, which a busy
machine adds little to.
"""

import contextlib
import multiprocessing
import os
import socket
import time
from collections.abc import Iterator
from multiprocessing.connection import Connection

from tests.bench import loads
from tests.bench.crowd import running
from tests.bench.figures import Figure, allow_most_files
from tests.bench.throng import throng
from tests.e2e import wire
from tests.e2e.harness import BUILD, Daemon, wait_for

PROCESSES = 3000
RANKS, REGIONS = 256, 2000
STACKS = 30_000
EVENTS = 400_000
SAVES_S = 5
PAUSE_S = 0.002


def poll(port: int, pid: int, orders: Connection) -> None:
    """Answers each order with the worst since the last."""
    schedstat = os.open(f"/proc/{pid}/task/{pid}/schedstat", os.O_RDONLY)

    def clocks_ms() -> tuple[float, float]:
        return time.monotonic() * 1e3, int(os.pread(schedstat, 64, 0).split()[0]) / 1e6

    worst = [0.0, 0.0]
    while True:
        before = clocks_ms()
        with socket.create_connection(("127.0.0.1", port), timeout=60) as server:
            server.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")
            reply = server.recv(4096)
        worst = [max(most, end - start) for most, start, end in zip(worst, before, clocks_ms())]
        assert reply.startswith(b"HTTP/1.1 200"), reply
        if orders.poll(PAUSE_S):
            orders.recv()
            orders.send(worst)
            worst = [0.0, 0.0]


class Poller:
    def __init__(self, daemon: Daemon, orders: Connection) -> None:
        self.daemon, self.orders = daemon, orders

    def worst_ms(self) -> list[float]:
        self.orders.send(None)
        return list(self.orders.recv())

    def figure(self, what: str) -> Figure:
        """Of the time since the last."""
        wall_ms, cpu_ms = self.worst_ms()
        return Figure(f"held up by {what}", wall_ms, "ms", at_most=20,
                      detail=f"the loop's CPU time {cpu_ms:.1f} ms")

    def requests(self, what: str, *targets: str) -> Iterator[Figure]:
        for target in targets:
            start_s = time.monotonic()
            reply = self.daemon.get(target)
            took_s = time.monotonic() - start_s
            assert reply.status == 200, (target, reply.body)
            figure = self.figure(f"{target}, {what}")
            figure.detail += f"; {len(reply.body) / 1e6:.1f} MB in {took_s * 1000:.0f} ms"
            yield figure


@contextlib.contextmanager
def polled() -> Iterator[Poller]:
    with Daemon() as daemon:
        ours, theirs = multiprocessing.Pipe()
        daemon.start()
        child = multiprocessing.Process(target=poll, args=(daemon.port, daemon.process.pid, theirs))
        child.start()
        theirs.close()
        try:
            poller = Poller(daemon, ours)
            poller.worst_ms()
            yield poller
        finally:
            child.kill()
            child.join()


def life(poller: Poller, what: str,
         job: contextlib.AbstractContextManager[None]) -> Iterator[Figure]:
    with job:
        time.sleep(2)
        yield poller.figure(f"the start of {what}")
        time.sleep(SAVES_S)
        yield poller.figure(f"saving {what}")
        yield from poller.requests(what, "/report", "/regions", "/regions?view=tree", "/usage",
                                   "/summary?job=1", "/threads", "/metrics", "/kept")
    time.sleep(2)
    yield poller.figure(f"the end of {what}")


@contextlib.contextmanager
def ranks(daemon: Daemon) -> Iterator[None]:
    # They start all at once, and must not keep the poller from a processor.
    programs = [daemon.spawn("/usr/bin/chrt", "--idle", 0, BUILD / "bin" / "bench_rank", REGIONS,
                             MILLIMON_JOB_KEY="ranks", PMI_RANK=str(rank))
                for rank in range(RANKS)]
    wait_for(lambda: running(daemon) == RANKS)
    yield
    for program in programs:
        program.close_input()
    wait_for(lambda: running(daemon) == 0)


def bench_holdups_processes() -> Iterator[Figure]:
    with polled() as poller:
        yield from life(poller, f"{PROCESSES} processes", throng(poller.daemon, PROCESSES, {}))


def bench_holdups_regions() -> Iterator[Figure]:
    allow_most_files()
    with polled() as poller:
        yield from life(poller, f"{RANKS} x {REGIONS} regions", ranks(poller.daemon))


def bench_holdups_profiles() -> Iterator[Figure]:
    with polled() as poller:
        for name in ("base", "other"):
            client = poller.daemon.connect(wire.hello(name), wire.usage(user_ns=10**10))
            loads.send_profile(client, STACKS)
            client.flush(wire.exited())
        what = f"{STACKS} stacks"
        yield poller.figure(f"receiving {what}")
        yield from poller.requests(what, "/profile", "/profile?format=folded", "/report",
                                   "/diff?base=base", "/kept")


def bench_holdups_events() -> Iterator[Figure]:
    with polled() as poller:
        loads.record_events(poller.daemon, EVENTS)
        what = f"{EVENTS} events"
        yield poller.figure(f"receiving {what}")
        yield from poller.requests(what, f"/events?limit={EVENTS}&encoding=csv",
                                   f"/events?limit={EVENTS // 2}", "/report")
