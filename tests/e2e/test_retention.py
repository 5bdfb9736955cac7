"""The oldest ended jobs go, by age and by size. A running job never does."""

import random

import pytest

from tests.e2e import wire
from tests.e2e.harness import wait_for
from tests.e2e.history import DAY_S, all_events, assert_intact, database_path, job_names, sql
from tests.e2e.sockets import UID_A, UID_B
from tests.e2e.test_users import connect_as


def days_ago_ns(days):
    return (wire.now_ms() - days * DAY_S * 1000) * wire.MS


def bulky_events(count):
    """About 25 bytes each when stored."""
    rng = random.Random(count)
    return b"".join(
        wire.event(n, **{field: rng.getrandbits(40) for field in wire.EVENT_FIELDS[3:]})
        for n in range(count))


def test_age_removes_ended_jobs_only(daemon):
    daemon.connect(wire.hello("running", start_ns=days_ago_ns(100))).flush()
    for name, days in ("old", 31), ("recent", 29):
        daemon.connect(wire.hello(name, start_ns=days_ago_ns(50))).flush(
            wire.event(1, time_ns=days_ago_ns(50)), wire.exited(time_ns=days_ago_ns(days)))
    wait_for(lambda: job_names(daemon) == ["recent", "running"])
    assert (daemon.counter("jobs_expired"), daemon.get("/report", job="old").status) == (1, 404)

    daemon.restart("--retain-days", 7)
    wait_for(lambda: job_names(daemon) == ["running"])
    assert sql(daemon, "SELECT job FROM saves UNION SELECT job FROM chunks") == [(0,), (1,)]


def test_a_backlog_of_expired_jobs_is_cleared(daemon):
    clients = [daemon.connect(wire.hello(start_ns=days_ago_ns(3)),
                              wire.exited(time_ns=days_ago_ns(2))) for _ in range(250)]
    for client in clients:
        client.flush()
    daemon.restart("--retain-days", 1)
    wait_for(lambda: daemon.counter("jobs_expired") == 250)
    assert daemon.jobs() == []


def test_size_removes_the_oldest_and_gives_the_space_back(unstarted):
    daemon = unstarted.start("--max-disk-mb", 1)
    events = bulky_events(10_000)
    daemon.connect(wire.hello("running")).flush(events)
    for index in range(8):
        daemon.connect(wire.hello(f"job {index}")).flush(events, wire.exited())
    wait_for(lambda: daemon.json("/status")["store"]["size_bytes"] <= 1 << 20)
    *ended, running = job_names(daemon)
    assert running == "running" and 0 < len(ended) < 8
    assert ended == [f"job {index}" for index in range(7, 7 - len(ended), -1)]
    for job in running, ended[-1]:
        assert len(all_events(daemon, job=job)) == 10_000
    daemon.stop()
    assert database_path(daemon).stat().st_size < 1.1 * (1 << 20)
    assert_intact(daemon)


def test_a_running_job_may_outgrow_the_size_limit(unstarted):
    daemon = unstarted.start("--max-disk-mb", 1)
    daemon.connect(wire.hello("ended")).flush(wire.exited())
    daemon.connect(wire.hello("running")).flush(bulky_events(50_000))
    daemon.restart("--max-disk-mb", 1)
    wait_for(lambda: job_names(daemon) == ["running"])
    assert daemon.json("/status")["store"]["size_bytes"] > 1 << 20
    assert daemon.only_process()["events"]["count"] == 50_000


@pytest.mark.parametrize("flood", ["large jobs", "small jobs", "a running job"])
def test_one_user_cannot_push_out_another_s_history(unstarted, flood):
    daemon = unstarted.start("--max-disk-mb", 1)
    for name in "hers", "hers too":
        connect_as(daemon, UID_A, wire.hello(name)).flush(bulky_events(5_000), wire.exited())
    connect_as(daemon, UID_B, wire.hello("his oldest")).flush(wire.exited())
    daemon.restart("--max-disk-mb", 1)  # so that they are on disk only
    count, events = {"large jobs": (8, 10_000), "small jobs": (250, 200)}.get(flood, (1, 200_000))
    frames = bulky_events(events) + (wire.exited() if count > 1 else b"")
    for client in [connect_as(daemon, UID_B, wire.hello("his"), frames) for _ in range(count)]:
        client.flush()
    wait_for(lambda: daemon.json("/jobs", job="his oldest")["jobs"] == [])
    if count > 1:
        wait_for(lambda: daemon.json("/status")["store"]["size_bytes"] <= 1 << 20)
    assert [job["name"] for job in daemon.json("/jobs", user=UID_A)["jobs"]] == ["hers too", "hers"]
    assert daemon.json("/jobs", user=UID_B)["jobs"]
    assert daemon.counter("store_errors") == 0


def test_users_who_both_want_more_end_up_with_equal_parts(unstarted):
    daemon = unstarted.start()
    events = bulky_events(4_000)
    for uid in 12 * [UID_A] + 20 * [UID_B]:
        connect_as(daemon, uid, wire.hello()).flush(events, wire.exited())
    daemon.restart("--max-disk-mb", 1)
    wait_for(lambda: daemon.json("/status")["store"]["size_bytes"] <= 1 << 20)
    hers, his = ([job["id"] for job in daemon.json("/jobs", user=uid)["jobs"]]
                 for uid in (UID_A, UID_B))
    assert abs(len(hers) - len(his)) <= 1 and (hers[0], his[0]) == (12, 32)
