"""A job of thirty days, sent as fast as the daemon takes it."""

import array
import operator
import random
import time
from collections.abc import Iterator

from tests.bench.figures import Figure, resident_mb
from tests.e2e import wire
from tests.e2e.harness import Daemon

DAYS = 30
# At ten a second, the default limit of ten million is reached on the twelfth day.
EVENTS_PER_HOUR = 36000
HOUR_NS = 3600 * wire.SECOND
# Evenly spaced events would pack to almost nothing.
LATE_NS = random.Random(1).choices(range(50 * wire.MS), k=EVENTS_PER_HOUR)


def events(hour: int, start_ns: int) -> bytes:
    """An hour's frames, built a column at a time: one by one would take minutes."""
    words = array.array("q", wire.event(0, time_ns=0, wall_ns=0, cpu_ns=0, rss_kb=0))
    stride = len(words)
    words *= EVENTS_PER_HOUR
    first, step_ns = hour * EVENTS_PER_HOUR, HOUR_NS // EVENTS_PER_HOUR
    columns = {1: (first, 1), 3: (start_ns + hour * HOUR_NS, step_ns), 4: (hour * HOUR_NS, step_ns),
               5: (hour * HOUR_NS, step_ns), 6: (1000 + 2 * first, 2)}
    for column, (start, step) in columns.items():
        even = range(start, start + step * EVENTS_PER_HOUR, step)
        words[column::stride] = array.array(
            "q", map(operator.add, even, LATE_NS) if step == step_ns else even)
    return words.tobytes()


def send_hour(client: wire.Client, hour: int, start_ns: int, rng: random.Random) -> int:
    """Returns the busy time in it."""
    at_ns = start_ns + hour * HOUR_NS
    bins = [(rng.randrange(wire.SECOND), wire.SECOND) for _ in range(3600)]
    minutes = range(at_ns, at_ns + HOUR_NS, 60 * wire.SECOND)
    client.flush(events(hour, start_ns), wire.busy(at_ns // wire.MS, bins, 1000, thread=0),
                 wire.phase(hour + 1, f"pass {hour % 3}", at_ns),
                 *(wire.usage(ns, rss_kb=rng.randrange(10**6), user_ns=ns - start_ns)
                   + wire.mark("checkpoint", ns) for ns in minutes))
    return sum(busy_ns for busy_ns, _ in bins)


def bench_month() -> Iterator[Figure]:
    rng = random.Random(1)
    start_ns = (wire.now_ms() - DAYS * 24 * 3600 * 1000) * wire.MS
    memory_mb, disk_mb, busy_ns = {}, {}, 0
    with Daemon() as daemon:
        client = daemon.start().connect(wire.hello("month", start_ns=start_ns))
        for hour in range(DAYS * 24):
            busy_ns += send_hour(client, hour, start_ns, rng)
            if hour + 1 in (DAYS * 12, DAYS * 24):
                time.sleep(2)  # stored events leave memory with the next regular commit
                memory_mb[hour + 1] = resident_mb(daemon.process.pid)
                disk_mb[hour + 1] = daemon.json("/status")["store"]["size_bytes"] / 2**20
        client.flush(wire.exited())
        process = daemon.only_process()
        served_s = sum(daemon.json("/summary", job="month", points=1000)["values"])

    for what, (half, whole) in (("memory", memory_mb.values()), ("disk", disk_mb.values())):
        yield Figure(f"{what}, day {DAYS} / day {DAYS // 2}", whole / half, "x", at_most=1.1,
                     detail=f"{whole:.0f} MB / {half:.0f} MB")
    sent = DAYS * 24 * EVENTS_PER_HOUR
    yield Figure("events not counted", abs(sent - process["events"]["count"]), at_most=0,
                 detail=f"of {sent}")
    yield Figure("error of the leak slope", abs(process["leak"]["rss_kb"]["per_event"] - 2), "kB",
                 at_most=1e-6)
    yield Figure("busy time not served", abs(served_s - busy_ns / 1e9), "s", at_most=1e-6)
