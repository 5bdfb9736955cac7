"""A daemon with nothing to do: when new, after real use, and started on that history."""

import socket
import time
from collections.abc import Iterator
from pathlib import Path

from tests.bench import dashboards, loads
from tests.bench.crowd import running
from tests.bench.figures import Figure, proc_field, resident_mb
from tests.bench.viewers import Viewers
from tests.e2e import wire
from tests.e2e.harness import Daemon, wait_for
from tests.e2e.idling import waits_without_timeout

SECONDS = 5
WATCHDOG_S = 3  # it is fed three times in that


def wake_ups(pid: int) -> int:
    """Of all threads: each goes back to sleep of its own accord."""
    return sum(proc_field(pid, f"task/{task.name}/status", "voluntary_ctxt_switches")
               for task in Path(f"/proc/{pid}/task").iterdir())


def at_rest(daemon: Daemon, when: str) -> Iterator[Figure]:
    pid = daemon.process.pid
    wait_for(lambda: waits_without_timeout(pid))
    time.sleep(0.5)  # it also waits like that for its last task
    before = wake_ups(pid)
    time.sleep(SECONDS)
    yield Figure(f"wake-ups in {SECONDS} s, {when}", wake_ups(pid) - before, at_most=0)
    own_mb = proc_field(pid, "status", "RssAnon") / 1024
    yield Figure(f"resident, {when}", resident_mb(pid), "MB", at_most=12,
                 detail=f"{own_mb:.1f} MB of it is not the program's and libraries' files")


def use(daemon: Daemon) -> None:
    for _ in range(3):
        loads.record_events(daemon, 1_000_000, MILLIMON_JOB="long").finish()
    assert len(daemon.get("/events", job="long", limit=200_000).body) > 20e6

    client = daemon.connect(wire.hello("sampled"))
    loads.send_profile(client, 10_000)
    client.flush(wire.exited())
    client.close()
    for form in ("json", "folded", "llvm"):
        assert daemon.get("/profile", job="sampled", format=form).status == 200

    wait_for(lambda: running(daemon) == 0)
    program = daemon.spawn("particles", "--threads", 2, "--seconds", 6)
    wait_for(lambda: running(daemon) == 1)
    job = daemon.jobs()[0]["id"]
    assert daemon.get("/").status == daemon.get("/metrics").status == 200
    Viewers(daemon.port, dashboards.PERIODS_S).run([job] * 20, 5)
    program.finish()


def with_watchdog(daemon: Daemon) -> Iterator[Figure]:
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(daemon.folder / "notify"))
        manager.settimeout(WATCHDOG_S)
        daemon.env.update(NOTIFY_SOCKET=manager.getsockname(), WATCHDOG_USEC=f"{WATCHDOG_S}000000")
        daemon.restart()

        def await_feeds(count: int) -> int:
            while count > 0:
                count -= manager.recv(100) == b"WATCHDOG=1"
            time.sleep(0.2)
            return wake_ups(daemon.process.pid)

        before = await_feeds(3)
        yield Figure("wake-ups for each feeding of the watchdog",
                     (await_feeds(SECONDS) - before) / SECONDS, at_most=1)
        daemon.stop()


def bench_idle() -> Iterator[Figure]:
    with Daemon() as daemon:
        yield from at_rest(daemon.start(), "new")
        use(daemon)
        yield from at_rest(daemon, "after use")
        # The worst: /metrics keeps their figures, and what they free lies all over the heap.
        loads.run_short_jobs(daemon, 2000)
        use(daemon)
        yield from at_rest(daemon, "after 2,000 short jobs and more use")
        assert daemon.get("/metrics").status == daemon.get("/jobs", limit=1000).status == 200
        yield from at_rest(daemon, "after a scrape and a list of jobs")
        size_mb = daemon.json("/status")["store"]["size_bytes"] / 2**20
        daemon.restart()
        yield from at_rest(daemon, f"started on {size_mb:.0f} MB of history")
        yield from with_watchdog(daemon)
