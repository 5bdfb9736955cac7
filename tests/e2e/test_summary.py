"""Each parameter of /summary, on jobs whose bins are known exactly."""

import csv
import math
import random
import struct

import pytest
from pytest import approx

from tests.e2e import wire
from tests.e2e.harness import join_bins, total, wait_for
from tests.e2e.wire import MS, Source

# Two threads, from idle to fully busy.
RAMP = [(step * MS // 50, 2 * MS) for step in range(101)]
RAMP_S = [busy / 1e9 for busy, _ in RAMP]


def test_no_job_gives_no_values(daemon):
    reply = daemon.json("/summary")
    assert reply["values"] == []
    assert reply.keys() >= {"format", "source", "start_ms", "next_ms", "now_ms", "bin_ms",
                            "threads", "late_s", "ended"}


def test_double_is_busy_seconds(daemon):
    start = daemon.send_history("ramp", RAMP)
    reply = daemon.json("/summary", job="ramp")
    assert reply["values"] == approx(RAMP_S)
    expected = {"format": "double", "source": "regions", "start_ms": start,
                "next_ms": start + len(RAMP), "bin_ms": 1, "threads": 2, "late_s": 0, "ended": True}
    assert {key: reply[key] for key in expected} == expected
    assert reply["now_ms"] >= reply["next_ms"]


def test_uchar_is_utilization_rounded_down(daemon):
    daemon.send_history("levels", [(0, MS), (MS, MS), (MS, 2 * MS), (MS - 1, MS), (0, 0), (1, MS)])
    assert daemon.json("/summary", job="levels", format="uchar")["values"] == [
        0, 200, 100, 199, 255, 0]


def test_raw_is_packed_with_the_rest_in_headers(daemon):
    start = daemon.send_history("ramp", RAMP)
    reply = daemon.get("/summary", job="ramp", encoding="raw")
    assert reply.headers.get_content_type() == "application/octet-stream"
    assert struct.unpack(f"<{len(RAMP)}d", reply.body) == approx(RAMP_S)
    assert [int(reply.headers[f"Millimon-{name}-Ms"]) for name in ("Start", "Next", "Bin")] == [
        start, start + len(RAMP), 1]
    accept = {"Accept": "application/octet-stream"}
    assert daemon.get("/summary", job="ramp", format="uchar", headers=accept).body == bytes(
        range(0, 201, 2))


def test_csv_has_a_row_for_each_bin(daemon):
    start = daemon.send_history("ramp", RAMP)
    reply = daemon.get("/summary", job="ramp", encoding="csv")
    assert reply.headers.get_content_type() == "text/csv"
    _, *rows = csv.reader(reply.body.decode().splitlines())
    assert [int(row[0]) for row in rows] == list(range(start, start + len(RAMP)))
    assert [float(row[1]) for row in rows] == approx(RAMP_S)


def test_a_source_that_was_not_measured_is_no_data(daemon):
    daemon.send_history("ramp", RAMP)
    query = {"job": "ramp", "source": "cpu"}
    assert set(daemon.json("/summary", **query)["values"]) == {None}
    assert set(daemon.json("/summary", format="uchar", **query)["values"]) == {255}
    raw = daemon.get("/summary", encoding="raw", **query).body
    assert math.isnan(struct.unpack_from("<d", raw)[0])
    assert daemon.get("/summary", encoding="csv", **query).body.splitlines()[1].endswith(b",")


def test_auto_source_prefers_regions(daemon):
    daemon.send_history("plain", RAMP, source=Source.CPU)
    reply = daemon.json("/summary", job="plain")
    assert (reply["source"], reply["values"]) == ("cpu", approx(RAMP_S))

    start = wire.now_ms() - 100
    daemon.connect(wire.hello("both", start_ns=start * MS, sources=Source)).flush(
        wire.busy(start, [(MS, MS)], source=Source.CPU), wire.busy(start, [(MS // 2, MS)]),
        wire.exited(time_ns=(start + 1) * MS))
    for asked, used, value in [("auto", "regions", 100), ("regions", "regions", 100),
                               ("cpu", "cpu", 200)]:
        reply = daemon.json("/summary", job="both", source=asked, format="uchar")
        assert (reply["source"], reply["values"]) == (used, [value])


def test_since_is_inclusive_and_until_exclusive(daemon):
    start = daemon.send_history("ramp", RAMP)
    reply = daemon.json("/summary", job="ramp", since=start + 10, until=start + 20)
    assert (reply["start_ms"], reply["next_ms"]) == (start + 10, start + 20)
    assert reply["values"] == approx(RAMP_S[10:20])


def test_range_is_clipped_to_the_life_of_the_job(daemon):
    start = daemon.send_history("ramp", RAMP)
    reply = daemon.json("/summary", job="ramp", since=start - 500, until=start + 500)
    assert (reply["start_ms"], reply["values"]) == (start, approx(RAMP_S))
    after = daemon.json("/summary", job="ramp", since=reply["next_ms"])
    assert (after["values"], after["ended"]) == ([], True)


def test_negative_times_count_back_from_now(daemon):
    start = wire.now_ms() - 5000
    daemon.connect(wire.hello("live", start_ns=start * MS, sources=[Source.REGIONS])).flush(
        wire.busy(start, [(MS, MS)] * 4000), wire.busy(start + 4000, [(MS, MS)] * 1000))
    for _ in range(300):  # so that a millisecond ends within some request
        reply = daemon.json("/summary", job="live", since=-4000, until=-3000)
        assert (reply["start_ms"], len(reply["values"])) == (reply["now_ms"] - 4000, 1000)


def test_default_is_the_last_thousand_bins(daemon):
    start = daemon.send_history("long", [(MS, MS)] * 2500)
    reply = daemon.json("/summary", job="long")
    assert (reply["start_ms"], len(reply["values"])) == (start + 1500, 1000)


def test_wider_bins_are_sums_and_since_rounds_down(daemon):
    start = daemon.send_history("ramp", RAMP)
    reply = daemon.json("/summary", job="ramp", bin_ms=10, since=start + 13, until=start + 50)
    assert (reply["start_ms"], reply["bin_ms"]) == (start + 10, 10)
    assert reply["values"] == approx([sum(RAMP_S[at:at + 10]) for at in range(10, 50, 10)])


@pytest.mark.parametrize("points", [2, 7, 50, 1000])
def test_points_covers_the_range(daemon, points):
    start = daemon.send_history("ramp", RAMP)
    reply = daemon.json("/summary", job="ramp", since=start, points=points)
    assert len(reply["values"]) <= points
    assert reply["start_ms"] % reply["bin_ms"] == 0
    assert total([reply]) == approx(sum(RAMP_S))


def test_a_wide_bin_from_a_client_is_spread_evenly(daemon):
    daemon.send_history("wide", [(5 * MS, 10 * MS), (10 * MS, 10 * MS)], bin_ms=10)
    assert daemon.json("/summary", job="wide", format="uchar")["values"] == [100] * 10 + [200] * 10


def test_time_before_the_process_started_is_clipped(daemon):
    start = wire.now_ms() - 100
    daemon.connect(wire.hello("early", start_ns=start * MS)).flush(
        wire.busy(start - 10, [(MS, MS)] * 30), wire.exited())
    assert total(daemon.follow("early")) == approx(0.020)


def test_without_a_job_all_jobs_are_summed_up_to_now(daemon):
    start = daemon.send_history("one", RAMP)
    daemon.send_history("two", RAMP, start_ms=start)
    query = {"since": start, "until": start + len(RAMP) + 5}
    reply = daemon.json("/summary", **query)
    assert reply["values"] == approx([2 * value for value in RAMP_S] + [0] * 5)
    assert daemon.json("/summary", format="uchar", **query)["values"][-6:] == [200] + [255] * 5
    assert not reply["ended"]


def test_pid_and_rank_pick_one_process(daemon):
    start = wire.now_ms() - 1000
    for rank in 0, 1:
        client = daemon.connect(
            wire.hello("mpi", key="k", pid=100 + rank, rank=rank, start_ns=start * MS))
        client.flush(wire.busy(start, [(MS // (rank + 1), MS)] * 500))
    since = daemon.jobs()[0]["start_ms"]
    for query, busy_s in ({}, 0.75), ({"rank": 0}, 0.5), ({"pid": 101}, 0.25):
        query.update(job="mpi", since=since)
        assert wait_for(lambda: total([daemon.json("/summary", **query)]) == approx(busy_s))


@pytest.mark.parametrize("seed", range(3))
def test_old_bins_merge_and_sums_are_conserved(daemon, seed):
    if wire.now_ms() < 160_000:
        pytest.skip("the monotonic clock has not run for long enough to have such a history")
    generator = random.Random(seed)
    bins = [(generator.choice([0, 10 * MS, generator.randrange(10 * MS)]), 10 * MS)
            for _ in range(15_000)]
    start = daemon.send_history("old", bins, bin_ms=10)

    replies = daemon.follow("old")
    widths = [reply["bin_ms"] for reply in replies]
    assert widths == sorted(widths, reverse=True) and 1 < widths[0] <= 100
    assert sum(len(reply["values"]) for reply in replies if reply["bin_ms"] == 1) >= 60_000
    assert total(replies) == approx(sum(busy for busy, _ in bins) / 1e9, rel=1e-9)
    assert max(join_bins(daemon.follow("old", format="uchar")).values()) <= 200

    seconds = daemon.json("/summary", job="old", since=start, bin_ms=1000)
    assert seconds["values"] == approx(
        [sum(busy for busy, _ in bins[at:at + 100]) / 1e9 for at in range(0, len(bins), 100)])
