"""Whatever the events' numbers, their rate, their leak and their jumps are those of time."""

import random
import re
import time

import pytest
from pytest import approx

from tests.e2e import wire
from tests.e2e.command import document, prose
from tests.e2e.harness import Call, wait_for
from tests.e2e.history import all_events, sql
from tests.e2e.observing import SINGLE_PUPPET
from tests.e2e.wire import MS, SECOND

COUNT = 1500
ORDERS = {
    "shuffled": lambda dice: dice.sample(range(COUNT), COUNT),
    "falling": lambda dice: range(COUNT - 1, -1, -1),
    "hashes": lambda dice: [dice.getrandbits(64) for _ in range(COUNT)],
    "threads": lambda dice: sorted(range(COUNT), key=lambda n: n + dice.uniform(0, 16)),
    "restarting": lambda dice: [n % 600 for n in range(COUNT)],
    "two runs": lambda dice: [n + (n >= 900 and 1 << 32) for n in range(COUNT)],
    "resumed": lambda dice: [n and n + 1_000_000 for n in range(COUNT)],
    "a short first run": lambda dice: [100 + n + (n >= 15 and 1 << 32) for n in range(COUNT)],
    "strides, then none": lambda dice: [max(n, 10 * n - 225) if n < 1100 else n
                                        for n in range(COUNT)],
}
SHAPES = {
    "steady": lambda n: 64 * n,
    "none": lambda n: 4000 * min(n, 20),
    "jump": lambda n: 50_000 * (n >= 700),
    "uneven": lambda n: 8 * n + 100 * (n % 150),
}


def frames(numbers, rise_kb):
    start_ns = time.monotonic_ns() - 5 * SECOND
    return [wire.event(number, time_ns=start_ns + n * 2 * MS, wall_ns=n * 2 * MS, cpu_ns=n * MS,
                       rss_kb=9000 + rise_kb(n)) for n, number in enumerate(numbers)]


def judged(process):
    return {**{key: process["events"][key] for key in ("per_second", "cpu_s_per_event")},
            **{key: process["growth"][key] for key in ("verdict", "rise_kb", "jump_share")},
            **process["leak"]["rss_kb"], "peak": process["peak"]["rss_kb"]}


@pytest.mark.parametrize("order", ORDERS)
def test_each_shape_is_judged_as_in_order(daemon, order):
    dice = random.Random(order)
    numbers = list(ORDERS[order](dice))
    clients = {}
    for shape, rise_kb in SHAPES.items():
        daemon.connect(wire.hello(f"{shape} in order")).flush(*frames(range(COUNT), rise_kb))
        sent, cut = frames(numbers, rise_kb), dice.randrange(COUNT)
        greeting = wire.hello(shape)
        daemon.connect(greeting).flush(*sent[:cut])
        clients[shape] = greeting, sent[cut:]
    daemon.kill()
    daemon.start()
    for greeting, rest in clients.values():
        daemon.connect(greeting).flush(*rest)

    def check(process_of):
        for shape in SHAPES:
            process, expected = process_of(shape), judged(process_of(f"{shape} in order"))
            assert expected["verdict"] == shape
            # Where order ends, the numbers before are taken to be evenly spread.
            assert judged(process) == approx(expected, rel=0.02, abs=0.05), shape
            assert process["events"]["latest"] == numbers[-1] and process["events"]["by_arrival"]
        jump = process_of("jump")["growth"]["jump"]
        assert (jump["from"], jump["event"]) == (numbers[699], numbers[700])

    check(lambda job: daemon.only_process(job=job))
    (slope,) = re.findall(r'leak_per_event_bytes{[^}]*"steady"[^}]*} (.*)',
                          daemon.get("/metrics").body.decode())
    assert float(slope) == approx(64 * 1024, rel=0.02)
    for greeting, _ in clients.values():
        daemon.connect(greeting).flush(wire.exited())
    daemon.restart()
    check(lambda job: daemon.only_process(job=job))


@pytest.mark.parametrize("count, step, sampling", [
    (400, 263, "off"), (400, 399, "off"), (400, 263, "fixed:4"), (50, 1, "off")])
def test_a_real_leak_is_steady_in_a_kept_report(ordinary, count, step, sampling):
    kept = ordinary.folder / "kept"
    run = ordinary.spawn("millimon", "run", "--quiet", "--output", kept, *SINGLE_PUPPET,
                         MILLIMON_SAMPLING=sampling)
    for place in range(count):
        run.write_line(f"event {place * step % count}\nleak 64")
    assert run.finish() == 0
    calls = [Call(*map(int, run.read_line().split())) for _ in range(2 * count)][1::2]
    # An event that the scheduler has held up is slow indeed.
    gaps_ns = [b.after_ns - a.before_ns for a, b in zip(calls, calls[1:])]
    was_held_up = sum(gap for gap in gaps_ns if gap >= 30 * MS) >= 100 * MS
    for subject in 1, kept:
        report = document(ordinary, "report", subject)
        (process,) = report["processes"]
        assert [finding["kind"] for finding in report["findings"]
                if not (was_held_up and finding["kind"] == "slow_events")] == ["leak"]
        assert process["leak"]["rss_kb"]["per_event"] == approx(64, rel=0.15)
        assert process["events"]["per_second"] > count / report["wall_s"]
    page = prose(ordinary, "report", kept)
    assert "Very likely" in page and ("in order of arrival" in page) == (step > 1)


def test_many_shuffled_events_survive_kills_and_each_counts_once(daemon):
    """Enough that most chunks have late events when the daemon dies, and when the process ends."""
    dice = random.Random(1)
    numbers = [dice.randrange(200_000) for _ in range(75_000)]
    greeting = wire.hello("job")
    for first in range(0, len(numbers), 25_000):
        client = daemon.connect(greeting)
        for at in range(first, first + 25_000, 5000):
            client.flush(*(wire.event(numbers[n], rss_kb=n) for n in range(at, at + 5000)))
        daemon.kill()
        daemon.start()
    latest = {number: n for n, number in enumerate(numbers)}
    assert daemon.json(f"/events/{numbers[-1]}", job="job")["rss_kb"] == len(numbers) - 1
    # Timing decides how many are late by now. Listing merges those, and then each chunk gets a few.
    assert len(all_events(daemon, job="job")) == len(latest)
    repeats = dict.fromkeys(sorted(latest)[::50], 7)
    daemon.connect(greeting).flush(*(wire.event(n, rss_kb=kb) for n, kb in repeats.items()))
    latest |= repeats
    daemon.kill()
    daemon.start()
    assert daemon.only_process(job="job")["events"]["count"] > len(latest)
    assert f": {len(repeats)}." in daemon.json("/report")["notices"]["late_events"]
    daemon.connect(greeting).flush(wire.exited())
    wait_for(lambda: daemon.only_process(job="job")["events"]["count"] == len(latest))
    assert "late_events" not in daemon.json("/report")["notices"]
    daemon.restart()
    assert {event["event"]: event["rss_kb"] for event in all_events(daemon, job="job")} == latest


def test_a_late_event_among_old_ones_outlasts_a_kill_and_the_limit_reaches_them(daemon):
    """By then their digests have left memory too."""
    greeting = wire.hello("job")
    daemon.restart("--max-events", 40_000)
    daemon.connect(greeting).flush(*(wire.event(2 * n, rss_kb=n) for n in range(30_000)))
    before = daemon.only_process(job="job")["leak"]
    daemon.restart("--max-events", 40_000)
    assert daemon.only_process(job="job")["leak"] == before
    daemon.connect(greeting).flush(*(wire.event(40_001, rss_kb=7) for _ in range(512)))
    daemon.kill()
    daemon.start("--max-events", 40_000)
    assert daemon.json("/events/40001", job="job")["rss_kb"] == 7
    daemon.restart("--max-events", 40_000)
    daemon.connect(greeting).flush(*(wire.event(2 * n, rss_kb=n) for n in range(30_000, 60_000)))
    wait_for(lambda: daemon.only_process(job="job")["events"]["thinned"] > 19_000)
    events = daemon.only_process(job="job")["events"]
    assert events["count"] == 60_001 == len(all_events(daemon, job="job")) + events["thinned"]


def test_the_limit_keeps_up_when_every_chunk_has_a_late_event(daemon):
    greeting, count = wire.hello("job"), 200 * 512
    client = daemon.connect(greeting)
    client.flush(*(wire.event(2 * n, rss_kb=n) for n in range(count)))
    client.flush(*(wire.event(2 * n + 1, rss_kb=n) for n in range(100, count, 512)))
    daemon.restart("--max-events", 2000)
    daemon.connect(greeting).flush(*(wire.event(2 * (count + n), rss_kb=n) for n in range(1024)))
    wait_for(lambda: sql(daemon, "SELECT count(data) FROM chunks WHERE process = 0")[0][0] < 10)
    assert daemon.only_process(job="job")["events"]["count"] == count + 200 + 1024
