"""Regions timed by the library, against what the program itself measured."""

import math
import random

import pytest
from pytest import approx

from tests.e2e import wire
from tests.e2e.harness import join_bins, total, wait_for
from tests.e2e.wire import MS

# The library's clock is calibrated against the monotonic one, and may stray from it a little.
CLOCK_SLACK_NS = 20_000


def random_walk(puppet, generator):
    """Nests, idles and spins at random. Returns the calls that began and ended each busy spell."""
    stack, idle, edges = [], False, []

    def call(*request):
        made = puppet.call(*request)
        if (bool(stack) and not idle) != (len(edges) % 2 == 1):
            edges.append(made)

    for step in range(10_000):
        choice = generator.random()
        if idle or (stack and choice < 0.2):
            idle = not idle
            call("idle_begin" if idle else "idle_end")
        elif step < 300 and (not stack or (choice < 0.5 and len(stack) < 5)):
            stack.append(generator.choice("abc"))
            call("begin", stack[-1])
        elif stack:
            call("end", stack.pop())
        else:
            break
        puppet.call("spin", generator.choice([0, 0, 100_000, MS, generator.randrange(3 * MS)]))
    return list(zip(edges[::2], edges[1::2], strict=True))


def overlap_s(spells, bin_start_ns):
    return sum(max(0, min(end, bin_start_ns + MS) - max(start, bin_start_ns))
               for start, end in spells) / 1e9


@pytest.mark.parametrize("seed", range(3))
def test_each_bin_holds_the_time_spent_in_regions(daemon, seed):
    puppet = daemon.puppet()
    puppet.call("start")
    puppet.flush()
    spells = random_walk(puppet, random.Random(seed))
    assert puppet.finish() == 0

    surely = [(a.after_ns + CLOCK_SLACK_NS, b.before_ns - CLOCK_SLACK_NS) for a, b in spells]
    at_most = [(a.before_ns - CLOCK_SLACK_NS, b.after_ns + CLOCK_SLACK_NS) for a, b in spells]
    offset_ms = daemon.json("/status")["timeline_offset_ms"]
    replies = daemon.follow("puppet")
    for start_ms, value in join_bins(replies).items():
        start_ns = (start_ms - offset_ms) * MS
        most_s = min(0.001, overlap_s(at_most, start_ns))
        assert overlap_s(surely, start_ns) - 1e-9 <= (value or 0) <= most_s + 1e-9
    assert total(replies) >= sum(end - start for start, end in surely) / 1e9 > 0
    assert total(daemon.follow("puppet", bin_ms=100)) == approx(total(replies))
    assert daemon.json("/regions")["errors"] == 0


def test_counts_are_exact_at_full_rate_from_several_threads(daemon):
    assert daemon.spawn("hammer", 1, 4, 300_000, 2500).wait() == 0
    (process,) = daemon.final_report()["processes"]
    events = process["events"]
    assert (events["count"], events["last"], events["dropped"]) == (10_000, 9999, 0)
    regions = daemon.regions()
    outer, inner = regions["outer"], regions["inner"]
    assert outer["count"] == inner["count"] == 1_200_000
    assert outer["self_s"] + inner["total_s"] == approx(outer["total_s"])
    replies = daemon.follow("hammer")
    assert total(replies) >= outer["total_s"] - 1e-6
    assert max(value or 0 for value in join_bins(replies).values()) <= 0.004


def test_bins_of_several_threads_sum_to_their_regions_when_read_afterwards(daemon):
    with daemon.process.paused():
        assert daemon.spawn("hammer", 1, 4, 300_000, 0).wait() == 0
    daemon.final_report()
    assert total(daemon.follow("hammer")) == approx(daemon.regions()["outer"]["total_s"])


def test_bins_of_several_threads_sum_to_their_regions_when_read_live(daemon):
    assert daemon.spawn("hammer", 1, 16, 200_000, 0).wait() == 0
    daemon.final_report()
    assert total(daemon.follow("hammer")) == approx(daemon.regions()["outer"]["total_s"], rel=1e-3)


def test_percentiles_are_within_four_percent(daemon):
    puppet = daemon.puppet()
    generator = random.Random(1)
    calls = [puppet.call("span", "work", int(50_000 * 40 ** generator.random()))
             for _ in range(500)]
    puppet.flush()
    inside = sorted(call.result / 1e9 for call in calls)
    outside = sorted((call.after_ns - call.before_ns) / 1e9 for call in calls)

    region = daemon.regions()["work"]
    for percent in 50, 90, 99:
        rank = math.ceil(len(calls) * percent / 100)
        assert 0.96 * inside[rank - 1] <= region[f"p{percent}_s"] <= 1.04 * outside[rank]
    for key, summarize in ("min_s", min), ("max_s", max), ("total_s", sum):
        assert 0.99 * summarize(inside) <= region[key] <= 1.01 * summarize(outside)


def test_recursion_counts_once_in_the_total(daemon):
    puppet = daemon.puppet()
    begin = puppet.call("begin", "recurse")
    inner = puppet.call("span", "recurse", 20 * MS)
    end = puppet.call("end", "recurse")
    puppet.flush()
    region = daemon.regions()["recurse"]
    assert region["count"] == 2
    assert 0.99 * inner.result <= region["total_s"] * 1e9 <= 1.01 * (end.after_ns - begin.before_ns)


def test_an_open_region_is_shown_apart(daemon):
    puppet = daemon.puppet()
    puppet.call("begin", "outer")
    puppet.call("begin", "inner")
    puppet.flush()
    assert wait_for(lambda: daemon.regions()["outer"]["open_s"] > 0.01)
    assert (daemon.regions()["outer"]["count"], daemon.regions()["outer"]["total_s"]) == (0, 0)
    assert [entry["stack"] for entry in daemon.only_process()["open_regions"]] == [
        ["outer", "inner"]]


def test_stray_ends_are_counted_and_later_pairs_are_right(daemon):
    puppet = daemon.puppet()
    puppet.call("end", "never begun")
    puppet.call("begin", "outer")
    puppet.call("end", "never begun")
    puppet.call("end_number", 60_000)
    puppet.call("begin", "inner")
    puppet.call("end", "outer")
    later = puppet.call("span", "later", MS)
    puppet.flush()

    assert daemon.json("/regions")["errors"] == 4
    regions = daemon.regions()
    assert {name: region["count"] for name, region in regions.items() if region["count"]} == {
        "outer": 1, "inner": 1, "later": 1}
    self_ns = regions["later"]["self_s"] * 1e9
    assert 0.99 * MS <= self_ns <= 1.01 * (later.after_ns - later.before_ns)
    assert daemon.only_process()["open_regions"] == []


def test_flagged_regions_have_cpu_time_and_memory(daemon):
    puppet = daemon.puppet()
    puppet.call("define", "flagged", 3)
    puppet.call("begin", "flagged")
    puppet.call("leak", 16384)
    puppet.call("end", "flagged")
    puppet.call("span", "plain", 0)
    puppet.flush()
    regions = daemon.regions()
    assert 0 < regions["flagged"]["cpu_s"] <= regions["flagged"]["total_s"] + 0.005
    assert regions["flagged"]["rss_kb"] == approx(16384, rel=0.25)
    assert regions["plain"].get("cpu_s") is None


def test_regions_are_sorted_by_self_time_and_culled_by_calls(daemon):
    daemon.connect(wire.hello()).flush(
        wire.define(wire.Type.REGION, 1, "often"), wire.define(wire.Type.REGION, 2, "rare"),
        wire.span(1, 2 * MS, self_ns=MS, count=99), wire.span(2, 150 * MS))
    regions = daemon.regions()
    assert list(regions) == ["rare", "often"]
    assert [regions["often"][key] for key in ("count", "total_s", "self_s", "min_s", "max_s")] == (
        approx([99, 0.198, 0.099, 0.002, 0.002]))
    assert list(daemon.regions(cull=5)) == ["often"]


def test_regions_of_one_name_are_summed_across_processes(daemon):
    for rank in 0, 1:
        daemon.connect(wire.hello(key="k", rank=rank)).flush(
            wire.define(wire.Type.REGION, 1 + rank, "solve"), wire.span(1 + rank, (1 + rank) * MS))
    solve = daemon.regions()["solve"]
    assert (solve["total_s"], solve["mean_s"]) == approx((0.003, 0.0015))
    assert (solve["least"]["rank"], solve["most"]["rank"]) == (0, 1)
    assert daemon.regions(rank=1)["solve"]["total_s"] == approx(0.002)
