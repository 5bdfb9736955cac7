"""How long events last, which were the slowest, and why."""

import csv
import io
import random

import pytest

from tests.e2e import wire
from tests.e2e.command import PROGRAM, prose
from tests.e2e.diagnosing import findings, start
from tests.e2e.harness import Call
from tests.e2e.observing import SINGLE_PUPPET
from tests.e2e.test_paths import follow


def durations(daemon, **query):
    return [(event["event"], event["duration_s"])
            for event in daemon.json("/events", **query)["events"]]


def timed(lengths_ns, track=1):
    time_ns = 1
    for number, length_ns in enumerate([*lengths_ns, 0]):
        yield wire.on_track(track, wire.event(number, time_ns=time_ns))
        time_ns += length_ns


def test_slow_events_are_named_with_the_path_that_their_time_went_to(daemon):
    plan, r1, r2 = [], "x" + b"r1".hex(), "x" + b"r2".hex()
    for number in range(300):
        retry = [f"span {r2} {250 * wire.MS}"] * (number in (137, 211))
        plan += [f"event {number}", f"begin {r1}", f"spin {wire.MS}", *retry, f"end {r1}"]
    process = start(daemon, *SINGLE_PUPPET)
    process.read_line()
    process.write_line("\n".join(plan))
    calls = [Call(*map(int, process.read_line().split())) for _ in plan]
    assert process.finish() == 0
    finding = findings(daemon)["slow_events"]
    assert all(word in finding["summary"] for word in ("137", "211", "mostly in r1 > r2"))
    slowest = daemon.json("/events", order="slowest")["events"]
    assert {event["event"] for event in slowest[:2]} == {137, 211}
    heaviest, span = slowest[0]["regions"][0], calls[plan.index(f"event {slowest[0]['event']}") + 3]
    assert heaviest["path"] == ["r1", "r2"]
    assert 0.99 * span.result <= heaviest["self_s"] * 1e9 <= 1.01 * (span.after_ns - span.before_ns)
    for event in slowest[:32]:
        assert 0.001 <= sum(each["self_s"] for each in event["regions"]) <= event["duration_s"]
    figures = daemon.only_process()["events"]["duration"]
    assert (figures["count"], figures["max_s"]) == (300, slowest[0]["duration_s"])
    assert "r1 > r2" in prose(daemon, "report", daemon.folder / "kept").split("SLOWEST EVENT")[1]


def test_each_thread_has_its_own_event_until_its_next_or_its_exit(daemon):
    follow(daemon, ["v1", "z1000000", "v2", "s10000"], ["s50000", "v3", "s20000"],
           ["s5000", "v4", "s5000"])
    one, two, three, four = daemon.json("/events")["events"]
    joined_ms, end_ms = four["time_ms"] - 5, daemon.jobs()[0]["end_ms"]
    for event, least_ms, until_ms in [(one, 1000, two["time_ms"]), (two, 10, joined_ms),
                                      (three, 20, two["time_ms"] - 100), (four, 5, end_ms)]:
        assert least_ms <= event["duration_s"] * 1000 <= until_ms + 1 - event["time_ms"]


def test_an_event_ends_at_the_next_even_if_that_is_not_sampled(daemon):
    puppet = daemon.puppet(MILLIMON_SAMPLING="fixed:2")
    calls = [puppet.call("event", number) for number in range(6) if puppet.call("spin", 10**7)]
    assert puppet.finish() == 0
    daemon.final_report()
    found = [(number, length_s) for number, length_s in durations(daemon) if number < 5]
    assert 2 <= len(found) <= 3
    for number, length_s in found:
        assert 0.01 <= length_s <= (calls[number + 1].after_ns - calls[number].before_ns) / 1e9


def test_a_scripts_events_have_durations(daemon):
    script = f"for n in 1 2; do {PROGRAM} event $n; sleep 0.$n; done"
    assert start(daemon, "sh", "-c", script).wait() == 0
    daemon.final_report()
    assert [length_s >= number / 10 for number, length_s in durations(daemon)] == [True, True]


@pytest.mark.parametrize("seed", range(3))
def test_durations_of_interleaved_tracks_match_a_plain_model(daemon, seed):
    chance = random.Random(seed)
    numbers = list(range(6000))
    if seed:
        chance.shuffle(numbers)
    frames, model, open_events, time_ns = [], {}, {}, 1
    for number in numbers:
        track = chance.randint(1, 5)
        time_ns += chance.randrange(1, 10**6)
        if track in open_events:
            before, start_ns = open_events[track]
            model[before] = (time_ns - start_ns) / 1e9
        open_events[track], model[number] = (number, time_ns), None
        frames.append(wire.on_track(track, wire.event(number, time_ns=time_ns)))
    stream = chance.randbytes(16)
    for part in frames[:2500], frames[2500:]:
        daemon.connect(wire.hello("j", stream=stream)).flush(*part)
        daemon.kill()
        daemon.start()
    assert durations(daemon, limit=9999) == sorted(model.items())
    table = daemon.get("/events", encoding="csv", order="number").body.decode()
    rows = csv.DictReader(io.StringIO(table))
    assert [float(row["duration_s"] or 0) for row in rows] == [model[n] or 0 for n in range(1000)]
    for low, high, limit in (0, 6000, 5), (0, 6000, 700), (1234, 4321, 50), (10, 20, 99):
        daemon.restart()
        ranked = sorted(((n, s) for n, s in model.items() if s and low <= n <= high),
                        key=lambda pair: (-pair[1], pair[0]))
        assert durations(daemon, order="slowest", from_=low, to=high, limit=limit) == ranked[:limit]


def test_their_figures_and_the_slowest_outlast_a_kill(daemon):
    """Each flush stores only what it has changed of them."""
    chance = random.Random(1)
    frames = list(timed([chance.randrange(1, 300) for _ in range(400)]))
    client = daemon.connect(wire.hello("j"))
    for first in range(0, len(frames), 20):
        client.flush(*frames[first:first + 20])

    def figures():
        return (daemon.only_process()["events"], daemon.json("/events", order="slowest", limit=100))
    before = figures()
    daemon.kill()
    daemon.start()
    assert figures() == before and len(before[1]["events"]) == 100


def test_a_gap_or_a_client_without_tracks_gives_null(daemon):
    first, second = map(wire.numbered, timed([5]))
    daemon.connect(wire.hello("j")).flush(first, wire.resume(9, 5), second, wire.event(7),
                                          wire.event(8))
    assert {length_s for _, length_s in durations(daemon)} == {None}


def test_a_slow_event_outlives_the_thinning_of_its_snapshot(unstarted):
    daemon = unstarted.start("--max-events", 1000)
    daemon.connect(wire.hello("j")).flush(*timed([10**9 if n == 40 else 1000 for n in range(9000)]))
    assert durations(daemon, order="slowest", limit=1) == [(40, 1)]


@pytest.mark.parametrize("lengths_ms, is_slow", [
    ([1] * 50 + [300] + [1] * 50, True),
    ([1] * 900 + [40] * 60 + [1], True),
    ([900] + [1] * 100, False),  # a warm-up
    ([1, 300] * 50, False),  # two kinds of event
    ([1] * 50 + [25] + [1] * 50, False),  # the scheduler
    ([100] * 500 + [1500, 100], False),  # little of the whole
])
def test_only_a_few_costly_events_are_a_finding(daemon, lengths_ms, is_slow):
    daemon.connect(wire.hello("j")).flush(*timed([length * wire.MS for length in lengths_ms]))
    found = daemon.json("/report")["findings"]
    assert [each["kind"] for each in found] == ["slow_events"] * is_slow
    if is_slow:
        assert found[0]["evidence"]["events"] >= min(32, sum(n > 1 for n in lengths_ms))


def test_a_slow_event_is_found_where_each_has_a_thread_of_its_own(daemon):
    follow(daemon, *([f"v{number}", f"z{600_000 if number == 17 else 100}"]
                     for number in range(30)), [])
    for _ in range(2):
        (finding,) = daemon.final_report()["findings"]
        assert (finding["kind"], finding["evidence"]["slowest_event"]) == ("slow_events", 17)
        daemon.restart()
