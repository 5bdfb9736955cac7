"""Past a limit, totals are kept or the loss is counted."""

import errno

import pytest
from pytest import approx

from tests.e2e import wire
from tests.e2e.harness import total


def test_names_past_the_limit_share_the_overflow_region(daemon):
    puppet = daemon.puppet()
    for index in range(4200):
        puppet.call("span", f"region {index}", 1000)
    assert puppet.finish() == 0
    daemon.final_report()
    regions = daemon.regions()
    assert (len(regions), regions["(overflow)"]["count"]) == (4096, 4200 - 4095)
    assert sum(region["total_s"] for region in regions.values()) == approx(
        total(daemon.follow("puppet")), rel=0.01)


def test_nesting_past_the_limit_keeps_the_totals(daemon):
    puppet = daemon.puppet()
    names = [f"level {depth}" for depth in range(300)]
    for name in names:
        puppet.call("begin", name)
    puppet.call("spin", 5 * wire.MS)
    for name in reversed(names):
        puppet.call("end", name)
    puppet.call("span", "later", 0)
    puppet.flush()

    regions = daemon.regions()
    assert regions["(overflow)"]["total_s"] >= 0.0049
    assert sum(region["self_s"] for region in regions.values()) == approx(
        regions["level 0"]["total_s"] + regions["later"]["total_s"])
    assert (regions["level 0"]["count"], regions["later"]["count"]) == (1, 1)
    assert daemon.only_process()["open_regions"] == []


def test_stats_past_the_limit_are_left_out(daemon):
    puppet = daemon.puppet()
    for index in range(40):
        puppet.call("stat", f"stat {index}", index)
    puppet.call("event", 1)
    puppet.flush()
    assert daemon.json("/events/1")["stats"] == {f"stat {index}": index for index in range(32)}
    assert daemon.counter("calls_refused") == 8


def test_events_past_the_limit_are_thinned_but_count_and_peak_stay_exact(unstarted):
    daemon = unstarted.start("--max-events", 2000)
    daemon.connect(wire.hello()).flush(
        *(wire.event(number, rss_kb=9000 if number == 617 else 100) for number in range(20_000)))
    process = daemon.only_process()
    assert (process["events"]["count"], process["peak"]["rss_kb"]) == (20_000, 9000)
    assert daemon.json("/events")["thinned"]
    assert daemon.counter("events_thinned") > 0


@pytest.mark.parametrize("between_scrapes", [100, 300])
def test_events_are_thinned_however_often_they_are_read(unstarted, between_scrapes):
    daemon = unstarted.start("--max-events", 2000)
    client = daemon.connect(wire.hello())
    for first in range(0, 6000, between_scrapes):
        client.flush(*map(wire.event, range(first, first + between_scrapes)))
        assert daemon.get("/metrics").status == 200
    reply = daemon.json("/events", limit=6000)
    assert reply["count"] == len(reply["events"]) + reply["thinned"] == 6000
    assert 1000 < len(reply["events"]) < 3000


def test_a_process_past_the_limit_is_refused(unstarted):
    daemon = unstarted.start("--max-processes", 2)
    clients = [daemon.connect(wire.hello()) for _ in range(2)]
    for client in clients:
        client.flush()
    refusal = daemon.connect(wire.hello()).refusal()
    assert refusal.code == errno.EUSERS and refusal.cause
    assert daemon.counter("processes_refused") + daemon.counter("connections_refused") == 1
    assert [client.flush(wire.numbered(wire.event(1))) for client in clients] == [1, 1]


def test_regions_that_ended_processes_never_used_count_against_nobody(unstarted):
    daemon = unstarted.start("--max-names-per-user", 500)
    names = [wire.define(wire.Type.REGION, index, f"r{index}") for index in range(1, 101)]
    daemon.connect(wire.hello(key="k", pid=1), *names).flush()
    for pid in range(2, 22):
        child = daemon.connect(wire.hello(key="k", pid=pid), *names)
        child.flush(wire.span(70, wire.MS))
        child.flush(wire.exited())
    daemon.kill()
    assert {name: row["count"] for name, row in daemon.start().regions().items()} == {"r70": 20}
