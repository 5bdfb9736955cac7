"""What the routes work out for themselves, beyond showing the model."""

import itertools

from tests.e2e import wire
from tests.e2e.harness import parse_json, wait_for


def test_jobs_come_in_pages(daemon):
    for index in range(5):
        daemon.connect(wire.hello(f"job{index}")).flush(wire.exited())
    first = daemon.json("/jobs", limit=3)
    second = daemon.json("/jobs", limit=2, before=first["next"])
    assert [job["name"][-1] for job in first["jobs"] + second["jobs"]] == list("43210")
    assert second["next"] is None
    for absent in 0, 10**30:
        assert daemon.json("/jobs", job=absent)["jobs"] == []


def test_a_stat_is_never_taken_for_a_field_or_a_formula(daemon):
    names = ["rss_kb", "stat:rss_kb", "=1+1"]
    daemon.connect(wire.hello()).flush(
        *(wire.define(wire.Type.STAT, index, name) for index, name in enumerate(names)),
        wire.event(2**64 - 1, {0: 1, 1: 2, 2: -2**63}, rss_kb=7))
    assert daemon.only_process()["peak"] == {
        "vmem_kb": None, "rss_kb": 7, "pss_kb": None, "swap_kb": None,
        "stat:rss_kb": 1, "stat:stat:rss_kb": 2, "=1+1": -2**63}
    assert list(daemon.json(f"/events/{2**64 - 1}")["stats"]) == names
    heading = daemon.get("/events", encoding="csv").body.splitlines()[0]
    assert heading.endswith(b",stat:rss_kb,stat:stat:rss_kb,'=1+1")


def test_regions_name_their_least_and_most_loaded_ranks(daemon):
    for rank, seconds in enumerate([2, 1, 6]):
        daemon.connect(wire.hello(key="mpi", pid=100 + rank, rank=rank)).flush(
            wire.define(wire.Type.REGION, 1, "solve"), wire.span(1, seconds * wire.SECOND))
    solve = daemon.regions()["solve"]
    assert solve["least"] == {"total_s": 1, "pid": 101, "rank": 1}
    assert solve["most"] == {"total_s": 6, "pid": 102, "rank": 2}
    assert solve["mean_s"] == 3
    assert daemon.regions(rank=0)["solve"]["total_s"] == 2


def test_usage_has_columns_and_open_phases(daemon):
    daemon.connect(wire.hello()).flush(
        wire.usage(rss_kb=5, user_ns=wire.SECOND, system_ns=wire.SECOND // 2),
        wire.phase(1, "read"), wire.phase(2, "solve"))
    usage = daemon.json("/usage")
    assert [usage[key][-1] for key in ("rss_kb", "pss_kb", "cpu_s")] == [5, None, 1.5]
    assert [(phase["name"], phase["end_ms"] is None) for phase in usage["phases"]] == [
        ("read", False), ("solve", True)]


def test_an_ended_job_answers_the_same_later(daemon):
    daemon.connect(wire.hello()).flush(
        wire.phase(1, "open"), wire.event(1), wire.usage(rss_kb=1),
        wire.busy(wire.now_ms(), [(1, wire.MS)], thread=0), wire.exited())
    routes = ["/report", "/usage", "/threads", "/regions", "/events", "/jobs"]
    before = [daemon.json(route) for route in routes]
    daemon.json("/summary", since=10**15, wait_ms=30)
    assert [daemon.json(route) for route in routes] == before


def test_only_those_who_allow_it_get_a_recent_reply(daemon):
    def count(**headers):
        return parse_json(daemon.get("/events", headers=headers).body)["count"]

    lenient = {"Cache-Control": "max-age=1"}
    client = daemon.connect(wire.hello())
    client.flush()
    numbers = itertools.count(1)

    def is_served_again():
        before = count(**lenient)
        client.flush(wire.event(newest := next(numbers)))
        assert count() == newest
        return count(**lenient) == before

    wait_for(is_served_again)
    wait_for(lambda: count(**lenient) == count())
    client.flush(wire.event(newest := next(numbers)), wire.exited())
    assert count(**lenient) == newest
