"""A hundred open dashboards on one running job."""

import time
from collections.abc import Iterator

from tests.bench.figures import Figure, cpu_s
from tests.bench.viewers import Viewers
from tests.e2e.harness import Daemon, wait_for

DASHBOARDS = 100
SECONDS = 16

# What the page in daemon/web/ asks for, and how often.
PERIODS_S = {
    "/summary?job={job}&since={since}&bin_ms=1&encoding=raw": 0.1,
    "/report?job={job}": 2,
    "/threads?job={job}&points=200&format=uchar": 3,
    "/usage?job={job}": 4,
    "/regions?job={job}": 4,
    "/jobs": 5,
    "/events?job={job}&points=200": 8,
    "/profile?job={job}": 10,
    "/memo?job={job}": 10,
}


def bench_dashboards() -> Iterator[Figure]:
    with Daemon() as daemon:
        pid = daemon.start().process.pid
        daemon.spawn("particles", "--threads", 1, "--seconds", SECONDS + 20)
        wait_for(daemon.jobs)
        time.sleep(5)
        viewers = Viewers(daemon.port, PERIODS_S)
        before_s = cpu_s(pid)
        viewers.run([daemon.jobs()[0]["id"]] * DASHBOARDS, SECONDS)
        used_s = cpu_s(pid) - before_s
    yield Figure(f"daemon CPU with {DASHBOARDS} dashboards", used_s / SECONDS * 100, "%", at_most=5,
                 detail=f"{len(viewers.delays_s) / SECONDS:.0f} requests a second")
