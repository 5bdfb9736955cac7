"""How soon a bin can be read."""

import time
from collections.abc import Iterator

from tests.bench.figures import Figure
from tests.e2e.harness import Daemon, wait_for

SECONDS = 10


def delays_ms(daemon: Daemon, **query: object) -> list[float]:
    """For each reply of a long poll, the time from the end of its oldest bin to its arrival."""
    offset_ms = daemon.json("/status")["timeline_offset_ms"]
    # The first bins of a watched job ended before anything measured them.
    since = daemon.json("/summary", wait_ms=3000, **query)["next_ms"]
    delays = []
    deadline = time.monotonic() + SECONDS
    while time.monotonic() < deadline:
        reply = daemon.json("/summary", since=since, wait_ms=3000, **query)
        delays.append(time.monotonic() * 1000 + offset_ms - (since + reply["bin_ms"]))
        since = reply["next_ms"]
    return sorted(delays)


def bench_latency() -> Iterator[Figure]:
    with Daemon() as daemon:
        daemon.start().spawn("particles", "--threads", 2, "--seconds", SECONDS + 5)
        wait_for(daemon.jobs)
        delays = delays_ms(daemon, job="particles")
    yield Figure("end of a bin to its reply, worst", delays[-1], "ms", at_most=100,
                 detail=f"median {delays[len(delays) // 2]:.0f} ms of {len(delays)} replies")
