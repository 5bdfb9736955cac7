"""A history of each schema version opens whole. fixtures/make_history.py says what they hold."""

import errno
import re
import shutil
import signal
from pathlib import Path

import pytest
from pytest import approx

from tests.e2e import wire
from tests.e2e.benchmark_results import EXAMPLE
from tests.e2e.harness import Daemon
from tests.e2e.history import Faults, all_events, assert_intact, database, database_path, sql

FIXTURES = Path(__file__).with_name("fixtures")


def check_finished_job(daemon):
    report = daemon.json("/report", job="finished")
    assert report["job"].items() >= {
        "id": 1, "key": "batch-7", "user": "batch", "host": "node1", "exit_code": 3}.items()
    assert (report["wall_s"], report["cpu_s"], report["io"]["rchar_bytes"]) == (0.1, 0.08, 12345)
    (process,) = report["processes"]
    assert (process["pid"], process["rank"], process["name"]) == (4242, 3, "solver")
    assert process["leak"]["rss_kb"]["per_event"] == approx(8)
    assert [phase["name"] for phase in process["phases"]] == ["solve"]
    assert [(e["event"], e["rss_kb"], e["pss_kb"], e["stats"]) for e in all_events(daemon, job=1)] \
        == [(n, 1000 + 8 * n, None, {"tracks": 7}) for n in range(40)]
    assert daemon.json("/summary", job=1)["values"] == approx([ms * 1e-5 for ms in range(100)])
    step = daemon.regions(job=1)["step"]
    assert (step["count"], step["total_s"], step["max_s"]) == (2, 0.006, 0.004)
    assert step["p99_s"] == approx(0.004, rel=0.1)
    assert [thread["name"] for thread in daemon.json("/threads", job=1)["threads"]] == ["worker"]
    assert [mark["name"] for mark in daemon.json("/usage", job=1)["marks"]] == ["halfway"]
    assert daemon.get("/profile", job=1, format="folded").body == b"main;solve 5\n"
    assert b"_Z5solvev:5:" in daemon.get("/profile", job=1, format="llvm").body
    (memo,) = daemon.json("/memo", job=1)["functions"]
    assert (memo["name"], memo["hits"], memo["top"][0]["outputs"]) == ("cube", 8, [8])


@pytest.mark.parametrize("dump", sorted(FIXTURES.glob("history-v*.sql")), ids=lambda p: p.stem)
def test_an_old_history_opens_whole(unstarted, dump):
    with database(unstarted) as connection:
        connection.executescript(dump.read_text())
    for _ in range(2):
        daemon = unstarted.start()
        check_finished_job(daemon)
        thinned = daemon.only_process(job="thinned")
        assert (thinned["state"], thinned["peak"]["rss_kb"]) == ("killed", 9000)
        assert thinned["events"]["count"] == 1100 and thinned["events"]["thinned"] > 0
        assert daemon.final_report(job="running")["job"]["state"] == "vanished"
        assert [event["rss_kb"] for event in all_events(daemon, job="running")] == [500, 501]
        assert daemon.regions(job="running")["step"]["count"] == 2
        assert daemon.json("/benchmarks")["benchmarks"] == [EXAMPLE | {"id": 1, "user": "batch"}]
        daemon.connect(wire.hello("new")).flush(wire.exited())
        assert daemon.json("/report", job="new")["job"]["id"] > 3
        assert daemon.counter("store_errors") == 0
        daemon.stop()
    assert_intact(daemon)


def fill_with_version_1(daemon, copies):
    """The copies of the finished job have later ids, and no events on disk."""
    with database(daemon) as connection:
        connection.executescript((FIXTURES / "history-v1.sql").read_text())
        connection.executescript(f"""
            PRAGMA journal_mode = WAL;
            CREATE TEMP VIEW ids AS WITH RECURSIVE n(id) AS (
                SELECT 100 UNION ALL SELECT id + 1 FROM n LIMIT {copies}) SELECT id FROM n;
            INSERT INTO jobs SELECT ids.id, uid, user, host, 'copy', key, state, start_ms, end_ms,
                exit_code, signal FROM jobs, ids WHERE jobs.id = 1;
            INSERT INTO saves SELECT id, next_log, data FROM saves, ids WHERE job = 1;
            UPDATE state SET next_job = 100 + {copies};""")


def contents(daemon):
    """From a copy, so that the daemon still finds what the last one left."""
    with Daemon() as other:
        shutil.copytree(database_path(daemon).parent, database_path(other).parent)
        return [sql(other, statement) for statement in (
            "PRAGMA user_version", "SELECT * FROM saves", "SELECT * FROM log")]


def check_migrated(daemon, copies):
    check_finished_job(daemon)
    assert daemon.regions(job=99 + copies)["step"]["count"] == 2
    assert [event["rss_kb"] for event in all_events(daemon, job="running")] == [500, 501]
    assert sql(daemon, "PRAGMA user_version") == [(2,)]


def is_cut_before_its_commit(template, copies, fault, spared_writes):
    """Whatever the cut leaves is the old history unchanged, or the new one whole."""
    with Daemon() as daemon:
        shutil.copytree(database_path(template).parent, database_path(daemon).parent)
        faults = Faults(daemon)
        faults.set(write=fault, spared_writes=spared_writes)
        process = daemon.spawn("millimond", "--listen", "127.0.0.1:0", **daemon.env)
        process.may_print_errors = True
        has_served = process.prints_more()
        process.kill()
        faults.set()
        left = contents(daemon)
        is_old = left[0] == [(1,)]
        if is_old:
            assert not has_served and all(a == b for a, b in zip(left, contents(template)))
            said = process.errors()
            assert fault < 0 or re.search("disk is full|No space", said) and "afresh" not in said
        check_migrated(daemon.start(), copies)
        return is_old


@pytest.mark.parametrize("fault", [errno.ENOSPC, -signal.SIGKILL])
def test_a_migration_that_is_cut_at_any_write_loses_nothing(unstarted, fault):
    """There are more saves than SQLite's cache holds, so it writes some before the commit. Halving
    spreads the cuts over all its writes, and ends with the two on either side of the commit."""
    copies = 3500
    fill_with_version_1(unstarted, copies)
    before, after = 0, 4096
    assert is_cut_before_its_commit(unstarted, copies, fault, before)
    assert not is_cut_before_its_commit(unstarted, copies, fault, after)
    while after - before > 1:
        middle = (before + after) // 2
        if is_cut_before_its_commit(unstarted, copies, fault, middle):
            before = middle
        else:
            after = middle
    assert before > 1000, "the saves have come to fit in SQLite's cache"
    for spared_writes in range(before // 5, before, before // 4):
        assert is_cut_before_its_commit(unstarted, copies, fault, spared_writes)


def test_a_damaged_job_does_not_hold_up_the_migration(unstarted):
    fill_with_version_1(unstarted, copies=2)
    sql(unstarted, "UPDATE saves SET data = substr(data, 2) WHERE job = 100")
    daemon = unstarted.start()
    assert daemon.get("/report", job=100).status == 503
    assert daemon.regions(job=101)["step"]["count"] == 2


def test_the_current_version_has_a_fixture(daemon):
    ((version,),) = sql(daemon, "PRAGMA user_version")
    assert (FIXTURES / f"history-v{version}.sql").exists()
