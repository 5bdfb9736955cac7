"""Users are kept apart, and one of them cannot use up the daemon."""

import errno
import os
import resource
from pathlib import Path

import pytest

from tests.e2e import wire
from tests.e2e.history import STEP, all_events
from tests.e2e.sockets import UID_A, UID_B, acting_as, share


def connect_as(daemon, uid, *frames):
    share(daemon)
    with acting_as(uid):
        return daemon.connect(*frames)


@pytest.mark.parametrize("restart", [False, True])
def test_no_claim_leads_into_the_job_of_another_user(daemon, restart):
    identity = {"key": "k", "stream": b"a" * 16, "pid": 77, "start_ticks": 5}
    connect_as(daemon, UID_A, wire.hello("work", **identity)).flush(wire.event(1, rss_kb=1))
    if restart:
        daemon.restart()
    for claim in [identity, {"key": "k"}, {"family": b"a" * 16}, {"pid": 77, "start_ticks": 5},
                  {"parent_pid": 77, "parent_start_ticks": 5}]:
        connect_as(daemon, UID_B, wire.hello("work", **claim), STEP).flush(
            wire.event(1, rss_kb=666), wire.span(1, 1), wire.exited(signal=9))

    connect_as(daemon, UID_A, wire.hello("work", **identity)).flush(wire.event(2, rss_kb=2))
    (job,) = daemon.json("/jobs", user=UID_A)["jobs"]
    assert (job["id"], job["state"], daemon.only_process(job=1)["pid"]) == (1, "running", 77)
    assert [event["rss_kb"] for event in all_events(daemon, job=1)] == [1, 2]
    assert daemon.regions(job=1) == {}


def test_idle_connections_use_up_only_their_own_share(unstarted):
    daemon = unstarted.start("--max-processes", 6, "--max-processes-per-user", 3)
    idle = [connect_as(daemon, UID_B) for _ in range(3)]
    refusal = connect_as(daemon, UID_B, wire.hello()).refusal()
    assert refusal.code == errno.EUSERS and "--max-processes-per-user" in refusal.cause
    assert daemon.counter("connections_refused") == 1
    connect_as(daemon, UID_A, wire.hello()).flush()
    idle.pop().close()
    connect_as(daemon, UID_A, wire.hello()).flush()  # by now the close has been seen
    connect_as(daemon, UID_B, wire.hello()).flush()


def test_processes_count_against_their_user_across_a_restart(unstarted):
    daemon = unstarted.start("--max-processes-per-user", 2)
    openings = [wire.hello() for _ in range(2)]
    for opening in openings:
        connect_as(daemon, UID_B, opening).flush()
    daemon.restart("--max-processes-per-user", 2)
    assert connect_as(daemon, UID_B, wire.hello()).refusal().code == errno.EUSERS
    assert daemon.counter("processes_refused") == 1
    connect_as(daemon, UID_A, wire.hello()).flush()
    connect_as(daemon, UID_B, openings[0]).flush(wire.exited())
    connect_as(daemon, UID_B, wire.hello()).flush()


def test_names_count_against_their_user_until_the_job_ends(unstarted):
    daemon = unstarted.start("--max-names-per-user", 10)

    def use_names(uid, job, count):
        client = connect_as(daemon, uid, wire.hello(job))
        client.flush(*(wire.define(wire.Type.REGION, index, f"region {index}")
                       + wire.span(index, 1000) for index in range(1, count + 1)))
        return client

    greedy = use_names(UID_B, "greedy", 30)
    regions = daemon.regions(job="greedy")
    assert len(regions) <= 11 and sum(region["count"] for region in regions.values()) == 30
    assert daemon.counter("names_refused") >= 20
    use_names(UID_A, "modest", 5)
    greedy.flush(wire.exited())
    use_names(UID_B, "later", 5)
    for job in "modest", "later":
        assert set(daemon.regions(job=job)) == {f"region {index}" for index in range(1, 6)}


def cpu_s(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def test_clients_wait_out_a_lack_of_descriptors(daemon):
    pid = daemon.process.pid
    first = daemon.connect(wire.hello("first"))
    first.flush()
    limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (len(os.listdir(f"/proc/{pid}/fd")), limits[1]))
    waiting = [daemon.connect(wire.hello(key="late"), wire.event(1)) for _ in range(10)]
    puppet = daemon.puppet()
    puppet.call("event", 1)

    before_s = cpu_s(pid)
    assert first.flush(wire.numbered(wire.event(1))) == 1
    first.send(wire.numbered(wire.event(2)))
    assert first.next_ack()[0] == 2  # comes with the next regular commit
    assert cpu_s(pid) - before_s < 0.25

    resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)
    for client in waiting:
        client.flush()
    puppet.flush()
    assert len(daemon.json("/report", key="late")["processes"]) == 10
    assert len(all_events(daemon, job="puppet")) == 1
    assert daemon.counter("connections_refused") > 0
