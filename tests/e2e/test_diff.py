"""/diff and millimon diff, of jobs whose figures are known."""

import random

import pytest
from pytest import approx

from tests.e2e import wire
from tests.e2e.command import document, millimon, prose
from tests.e2e.exporting import join, long_ago_ms
from tests.e2e.harness import BUILD, Daemon, parse_json
from tests.e2e.observing import run
from tests.e2e.sockets import UID_A, UID_B, share
from tests.e2e.test_export_viewers import ALLOCATED, PEAK
from tests.e2e.test_http_access import seen_by, start_job, token_flags
from tests.e2e.wire import MS, Type, call

MIB = 1 << 20


def send(daemon, name, wall_ms=1000, cpu_ms=1000, rss_kb=10000, events=0, regions={}, samples={},
         heap={}, exit_code=0):
    """Regions are in ms, and the heap in MiB. None as the exit code leaves it running."""
    start = long_ago_ms(daemon, 20)
    end_ns = (start + wall_ms) * MS
    join(daemon, name, 70 + len(daemon.jobs()), start).flush(
        wire.usage(end_ns, user_ns=cpu_ms * MS, system_ns=0, rss_kb=rss_kb),
        *(wire.event(n) for n in range(events)),
        *(wire.define(Type.REGION, n, region) + wire.trace([n], time_ms * MS)
          for n, (region, time_ms) in enumerate(regions.items(), 1)),
        *(wire.sample(*map(call, ["main", *path.split(";")]), weight=count)
          for path, count in samples.items()),
        *(wire.stack([wire.weight(kind, size * MIB) for kind in (ALLOCATED, PEAK)], call(function))
          + wire.notice("diagnose", "heap") for function, size in heap.items()),
        *([] if exit_code is None else [wire.exited(exit_code, time_ns=end_ns)]))


@pytest.fixture(scope="module")
def known():
    """`after` is sampled at half the rate."""
    with Daemon() as daemon:
        daemon.start()
        send(daemon, "before", 2000, 1000, regions={"fit": 600, "read": 300, "old": 100},
             samples={"fit": 600, "read": 400}, heap={"load": 100, "small": 1})
        send(daemon, "after", 3000, 2000, 12000, regions={"read": 280, "fit": 1500, "\x1b[2J": 50},
             samples={"fit": 790, "read": 210}, heap={"load": 300, "small": 2})
        send(daemon, "few", 1000, 1000, events=10, regions={"fit": 500}, samples={"fit": 1000})
        send(daemon, "many", 3600, 3600, events=40, regions={"fit": 1600}, samples={"fit": 3600})
        send(daemon, "failed", exit_code=1)
        send(daemon, "running", exit_code=None)
        yield daemon


def rows(changes, *more):
    return [[each[key] for key in ("name", "base", "value", "change", *more)] for each in changes]


def near(table):
    return [approx(row) for row in table]


def test_totals_regions_functions_and_heap(known):
    diff = known.json("/diff", base="before", job="after")
    assert (diff["base"]["name"], diff["job"]["name"]) == ("before", "after")
    assert diff["per_event"] is None
    assert rows([diff["totals"][key] for key in ("wall_s", "cpu_s", "peak_rss_kb", "rchar_bytes")],
                "percent") == [
        ["wall_s", 2, 3, 1, 50], ["cpu_s", 1, 2, 1, 100], ["peak_rss_kb", 10000, 12000, 2000, 20],
        ["rchar_bytes", None, None, None, None]]
    assert rows(diff["regions"]) == near([["fit", 0.6, 1.5, 0.9], ["old", 0.1, 0, -0.1],
                                          ["\x1b[2J", 0, 0.05, 0.05], ["read", 0.3, 0.28, -0.02]])
    assert rows(diff["functions"], "within_noise") == near([["fit", 0.6, 1.58, 0.98, False],
                                                            ["read", 0.4, 0.42, 0.02, True]])
    assert rows(diff["heap"], "within_noise") == [["load", 100 * MIB, 300 * MIB, 200 * MIB, False],
                                                  ["small", MIB, 2 * MIB, MIB, True]]
    (main,) = diff["tree"]["children"]
    assert diff["tree_of"] == "functions" and [main["base"], main["total"]] == approx([1, 2])
    assert [(each["name"], each["within_noise"]) for each in main["children"]] == [
        ("fit", False), ("read", True)]
    assert len(diff["notes"]) == 1 and "proves little" in diff["notes"][0]
    assert known.json("/diff", base=1, job=2, limit=1)["regions"] == diff["regions"][:1]
    assert document(known, "diff", "before", "after") == diff


def test_the_terminal_shows_the_same(known):
    text = prose(known, "diff", "before", "after")
    for line in ("wall time 2.00 s 3.00 s +1.00 s +50.0%", "old 100 ms 0 s -100 ms -100.0%",
                 "\\x1b[2J 0 s 50.0 ms +50.0 ms new", "fit 600 ms 1.58 s +980 ms +163.3% beyond",
                 "read 400 ms 420 ms +20.0 ms +5.0% within noise", "load 100 MiB 300 MiB +200 MiB",
                 "One run of each proves little"):
        assert line in text


def test_more_events_are_no_slowdown(known):
    diff = known.json("/diff", base="few", job="many")
    assert diff["totals"]["cpu_s"]["percent"] == approx(260)
    assert rows([diff["per_event"]["cpu_s"], *diff["regions"], *diff["functions"]]) == near([
        ["cpu_s", 0.1, 0.09, -0.01], ["fit", 0.05, 0.04, -0.01], ["fit", 0.1, 0.09, -0.01]])
    assert "REGION, SELF PER EVENT" in prose(known, "diff", "few", "many", "--fail-above", 0)
    errors = millimon(known, "diff", "many", "few", "--fail-above", 10, status=1).stderr
    assert "CPU time per event rose by 11.1%" in errors


@pytest.mark.parametrize("percent, risen", [(0, 3), (19, 3), (20, 2), (50, 1), (100, 0)])
def test_fail_above(known, percent, risen):
    result = millimon(known, "diff", "before", "after", "--json", "--fail-above", percent,
                      status=min(risen, 1))
    assert result.stderr.count(" rose by ") == risen and parse_json(result.stdout.encode())


def test_what_any_two_runs_differ_by_fails_nothing(daemon):
    send(daemon, "a", 2, 1, 900)
    send(daemon, "b", 9, 4, 1500)
    assert "+350.0%" in prose(daemon, "diff", "a", "b", "--fail-above", 5)


@pytest.mark.parametrize("job, words", [
    ("few", ["has events", "under --diagnose"]),
    ("failed", ["did not succeed", "has samples", "has regions", "under --diagnose"]),
    ("running", ["has not ended", "has samples", "has regions", "under --diagnose"])])
def test_what_is_not_compared_is_said(known, job, words):
    for query in {"base": "before", "job": job}, {"base": job, "job": "before"}:
        diff = known.json("/diff", **query)
        assert len(diff["notes"]) == 1 + len(words) and diff["heap"] == []
        assert all(word in note for word, note in zip(words, diff["notes"][1:]))
        assert bool(diff["functions"]) == bool(diff["regions"]) == (job == "few")


def test_mistakes_are_named(known):
    for query, status, words in [({}, 400, "base is missing"), ({"base": "none"}, 404, "base"),
                                 ({"base": 2**70}, 404, "base"), ({"base": 0}, 404, "base"),
                                 ({"base": 1, "job": "none"}, 404, "no job")]:
        reply = known.get("/diff", **query)
        assert reply.status == status and words in parse_json(reply.body)["error"]
    assert "two jobs" in millimon(known, "diff", "before", status=2).stderr
    assert 'no job "x"' in millimon(known, "diff", "x", "after", status=1).stderr
    assert 'no job "x"' in millimon(known, "diff", 1, "x", "--fail-above", 1, status=3).stderr


def test_equal_work_is_within_noise_and_a_doubling_is_not(daemon):
    chance = random.Random(18)
    names = [f"f{n}" for n in range(150)]
    for job, shares in ("a", [1] * 150), ("b", [1] * 150), ("c", [2] + [1] * 149):
        drawn = chance.choices(names, shares, k=200 * sum(shares))
        send(daemon, job, cpu_ms=len(drawn), samples={name: drawn.count(name) for name in names})

    def real(job):
        changes = document(daemon, "diff", "a", job)["functions"]
        assert len(changes) == 150
        return [each["name"] for each in changes if not each["within_noise"]]
    assert real("b") == [] and real("c") == ["f0"]
    assert "and 140 more functions" in prose(daemon, "diff", "a", "c")


def test_stored_jobs_and_kept_folders_compare_alike(daemon, tmp_path):
    for name, events in ("a", 30), ("b", 60):
        assert run(daemon, "--name", name, "--output", tmp_path / name, BUILD / "bin/particles",
                   "--events", events).wait() == 0
    diff = daemon.json("/diff", base="a", job="b")
    assert diff["totals"]["events"]["change"] == 30 and diff["regions"]
    assert diff["tree_of"] == "regions"
    daemon.restart()
    for base, job in ("a", "b"), (tmp_path / "a", "b"), ("a", tmp_path / "b"):
        assert document(daemon, "diff", base, job) == diff
    daemon.stop()
    alone = millimon(daemon, "diff", tmp_path / "a", tmp_path / "b", "--json",
                     MILLIMON_SOCKET="/dev/null/none")
    assert parse_json(alone.stdout.encode()) == diff and not alone.stderr
    both = millimon(daemon, "diff", tmp_path / "a", tmp_path, "--json")
    assert parse_json(both.stdout.encode()) == diff and "holds 2 jobs" in both.stderr


def test_the_base_too_must_be_one_s_own(unstarted):
    daemon = unstarted.start(*token_flags(unstarted))
    share(daemon)
    start_job(daemon, UID_A, "theirs")
    start_job(daemon, UID_B, "mine")
    assert seen_by(daemon, UID_B, "/diff?base=mine&job=mine")["base"]["name"] == "mine"
    for query in "base=theirs&job=mine", "base=1&job=mine", "base=mine&job=theirs":
        assert "no job" in seen_by(daemon, UID_B, f"/diff?{query}")["error"]
