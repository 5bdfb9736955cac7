"""Which processes make a job, and how a query picks one."""

import os
import pwd
import random

import pytest

from tests.e2e import wire
from tests.e2e.harness import parse_json
from tests.e2e.sockets import UID_A, UID_B, acting_as, ask, connect_unix, share


def test_jobs_are_listed_newest_first(daemon):
    for name in "first", "second":
        daemon.connect(wire.hello(name, key=f"{name}-key")).flush()
    second, first = daemon.jobs()
    assert second["id"] > first["id"]
    expected = {"name": "first", "key": "first-key", "host": os.uname().nodename,
                "state": "running", "user": pwd.getpwuid(os.geteuid()).pw_name,
                "end_ms": None, "exit_code": None, "signal": None}
    assert {key: first[key] for key in expected} == expected


def test_jobs_are_paged(daemon):
    for name in "abc":
        daemon.connect(wire.hello(name)).flush()
    first = daemon.json("/jobs", limit=2)
    second = daemon.json("/jobs", limit=2, before=first["next"])
    assert [job["name"] for job in first["jobs"] + second["jobs"]] == ["c", "b", "a"]
    assert second["next"] is None


def test_a_job_is_picked_by_id_name_key_or_user(daemon):
    for name, key in ("twin", "a"), ("twin", "b"), ("other", "c"):
        daemon.connect(wire.hello(name, key=key)).flush()
    oldest = daemon.jobs()[-1]

    def picked(**query):
        return daemon.json("/report", **query)["job"]["key"]
    assert [picked(), picked(job="twin"), picked(job=oldest["id"]), picked(key="a"),
            picked(user=oldest["user"])] == ["c", "b", "a", "a", "c"]


def test_lists_and_picks_agree_with_a_plain_filter(daemon):
    """Enough jobs for both ways to search memory, and a restart leaves the ended ones on disk."""
    rng, made = random.Random(1), []

    def add_jobs(count):
        for _ in range(count):
            name, key = rng.choice(["common"] * 9 + ["rare"]), f"key{len(made)}"
            client = daemon.connect(wire.hello(name, key=key))
            client.flush(*[wire.exited()] * rng.randrange(2))
            made.insert(0, (name, key))

    add_jobs(60)
    daemon.restart()
    add_jobs(60)
    jobs = daemon.json("/jobs", limit=1000)["jobs"]
    assert [(job["name"], job["key"]) for job in jobs] == made
    for _ in range(100):
        one, limit = rng.choice(jobs), rng.choice([1, 3, 50])
        query = rng.choice([{}, {"job": one["name"]}, {"key": one["key"]},
                            {"job": one["name"], "key": one["key"]}])
        ids = [job["id"] for job in jobs if query.get("job", job["name"]) == job["name"]
               and query.get("key", job["key"]) == job["key"]]
        before = rng.choice(jobs)["id"]
        page = daemon.json("/jobs", limit=limit, before=before, **query)["jobs"]
        assert [job["id"] for job in page] == [id for id in ids if id < before][:limit]
        assert daemon.json("/report", **query)["job"]["id"] == ids[0]


@pytest.mark.parametrize("first, second, processes", [
    ({"pid": 7, "start_ticks": 5}, {"pid": 7, "start_ticks": 5}, [1]),
    ({"pid": 7, "start_ticks": 5}, {"pid": 7, "start_ticks": 6}, [1, 1]),
    ({"pid": 7}, {"pid": 7}, [1, 1]),
    ({"key": "k"}, {"key": "k"}, [2]),
    ({"key": "k"}, {"key": "other"}, [1, 1]),
    ({"stream": b"f" * 16}, {"family": b"f" * 16}, [2]),
    ({"pid": 7, "start_ticks": 5}, {"parent_pid": 7, "parent_start_ticks": 5}, [2]),
    ({"pid": 7, "start_ticks": 5}, {"parent_pid": 7, "parent_start_ticks": 6}, [1, 1]),
], ids=["exec", "reused pid", "pid alone", "key", "other key", "family", "parent", "other parent"])
def test_what_a_new_stream_joins(daemon, first, second, processes):
    for identity in first, second:
        daemon.connect(wire.hello(**identity)).flush()
    assert [len(daemon.json("/report", job=job["id"])["processes"])
            for job in daemon.jobs()] == processes


def test_a_family_comes_before_a_key(daemon):
    """Ranks that a launcher starts under `millimon run` have keys, and still belong to its job."""
    daemon.connect(wire.hello("keyed", key="k")).flush()
    daemon.connect(wire.hello("related", stream=b"f" * 16)).flush()
    daemon.connect(wire.hello(key="k", family=b"f" * 16)).flush()
    assert len(daemon.json("/report", job="related")["processes"]) == 2


def test_a_job_runs_while_any_process_does_then_takes_the_worst_state(daemon):
    clients = [daemon.connect(wire.hello(key="k")) for _ in range(2)]
    clients[1].flush()
    clients[0].flush(wire.exited(-1, 9))
    assert daemon.jobs()[0]["state"] == "running"
    clients[1].flush(wire.exited(0))
    assert daemon.jobs()[0]["state"] == "killed"


@pytest.mark.parametrize("env", [
    {"MILLIMON_JOB_KEY": "shared"}, {"SLURM_JOB_ID": "12", "SLURM_STEP_ID": "0"}])
def test_the_environment_names_a_job_and_joins_its_processes(daemon, env):
    puppets = [daemon.puppet(MILLIMON_JOB="named", **env) for _ in range(2)]
    for puppet in puppets:
        puppet.call("event", 1)
        puppet.flush()
    assert [job["name"] for job in daemon.jobs()] == ["named"]
    assert {process["pid"] for process in daemon.json("/report")["processes"]} == {
        puppet.pid for puppet in puppets}


def test_a_pid_alone_finds_its_job(daemon):
    daemon.connect(wire.hello("older", pid=11)).flush()
    daemon.connect(wire.hello("newer", pid=12)).flush()
    assert daemon.json("/report", pid=11)["job"]["name"] == "older"
    assert daemon.get("/report", pid=13).status == 404


def test_a_stream_finds_its_job_for_its_own_user_only(unstarted):
    share(unstarted)
    daemon, stream = unstarted.start(), b"s" * 16
    for uid, name in (UID_A, "hers"), (UID_B, "his"):
        with acting_as(uid):
            daemon.connect(wire.hello(name, stream=stream, pid=2)).flush()
            daemon.connect(wire.hello("newer", pid=2)).flush()
    for uid, more, names in (UID_A, "", ["hers"]), (UID_B, "", ["his"]), (0, "", []), (
            UID_A, "&job=2", []):
        with connect_unix(daemon, uid) as connection:
            found = parse_json(ask(connection, f"/jobs?stream={stream.hex()}{more}").body)["jobs"]
            assert [job["name"] for job in found] == names
    assert b"32 hexadecimal digits" in daemon.get("/jobs", stream="ab").body


def test_the_sums_method_is_the_coarsest_among_running_jobs(daemon):
    def method():
        return daemon.json("/summary", source="cpu", since=-1)["method"]

    fine, coarse = (daemon.connect(wire.hello(name)) for name in ("fine", "coarse"))
    assert method() is None
    for client in fine, coarse:
        client.flush(wire.notice("cpu_method", "switches"))
    assert method() == "switches"
    coarse.flush(wire.notice("cpu_method", "polling"))
    assert method() == "polling"
    coarse.flush(wire.exited())
    assert (method(), daemon.json("/status")["jobs_running"]) == ("switches", 1)
    daemon.restart()
    assert method() == "switches"


def test_readings_at_phase_edges_count_towards_the_peak(daemon):
    daemon.connect(wire.hello()).flush(wire.phase(1, "load", memory_kb=(9, 7, -1, -1)))
    daemon.restart()
    peak = daemon.json("/report")["peak"]
    assert (peak["vmem_kb"], peak["rss_kb"], peak["pss_kb"]) == (9, 7, None)


def test_the_sum_of_folded_processes_is_never_the_default_for_events(unstarted):
    daemon = unstarted.start("--max-job-processes", 3)
    daemon.connect(wire.hello(key="k", pid=1)).flush()
    for pid in range(2, 8):
        daemon.connect(wire.hello(key="k", pid=pid)).flush(wire.event(1), wire.exited())
    assert daemon.json("/events")["pid"] == 7
