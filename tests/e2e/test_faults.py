"""Page faults and context switches, against what getrusage tells the program itself."""

import csv

import pytest

from tests.e2e.harness import BUILD, parse_json, wait_for
from tests.e2e.observing import live_report, run
from tests.e2e.test_metrics import figures

FAULTING = BUILD / "bin" / "faulting"
KEYS = ("minor_faults", "major_faults", "voluntary_switches", "involuntary_switches")
# What printing and ending may add. One worker is 300 faults and 100 switches.
SLACK = dict(zip(KEYS, (150, 20, 40, 100)))


def work(process):
    """Gives the program's own figures, and those with its children's."""
    process.write_line("go")
    own, children = (map(int, process.read_line().split()) for _ in range(2))
    own = dict(zip(KEYS, own))
    return own, {key: own[key] + more for key, more in zip(KEYS, children)}


def end(daemon, process):
    process.write_line("end")
    assert process.finish() == 0
    return daemon.final_report()


def last(daemon, **query):
    usage = daemon.json("/usage", **query)
    return {key: usage[key][-1] for key in KEYS}


def assert_matches(got, expected, keys=KEYS):
    assert all(0 <= got[key] - expected[key] <= SLACK[key] for key in keys), (got, expected)


def test_run_counts_every_thread_and_child_and_shows_them_everywhere(daemon, tmp_path):
    process = run(daemon, "--output", tmp_path, FAULTING, "threads", "children")
    own, whole = work(process)
    assert whole["minor_faults"] > own["minor_faults"] + 1200 > 2700
    report = end(daemon, process)
    got = last(daemon)
    assert_matches(got, whole)
    assert "final total is whole" in report["notices"]["threads"]
    root = last(daemon, pid=report["processes"][0]["pid"])
    assert_matches(root, own, KEYS[:2])
    assert root["voluntary_switches"] <= own["voluntary_switches"] + SLACK["voluntary_switches"]

    scraped = figures(daemon, "faulting")
    assert {key: scraped[f"{key}_total"] for key in KEYS} == got
    [kept] = (parse_json(path.read_bytes()) for path in tmp_path.glob("millimon-*.json"))
    assert {key: kept["usage"][key][-1] for key in KEYS} == got
    table = tmp_path / "usage.csv"
    export = ["export", "faulting", "--format", "csv", "--table", "usage", "--output", table]
    assert daemon.spawn("millimon", *export).finish() == 0
    row = list(csv.DictReader(table.read_text().splitlines()))[-1]
    assert {key: int(row[key]) for key in KEYS} == got


@pytest.mark.parametrize("words", [(), ("threads",)])
def test_run_gives_a_process_without_children_its_whole_count(daemon, words):
    process = run(daemon, FAULTING, *words)
    wait_for(lambda: live_report(daemon)["peak"]["rss_kb"])
    own, _ = work(process)
    report = end(daemon, process)
    assert_matches(last(daemon, pid=report["processes"][0]["pid"]), own)
    assert ("threads" in report["notices"]) == bool(words)


@pytest.mark.parametrize("words", [(), ("lasting",), ("threads",), ("children",)])
def test_watch_is_right_or_says_what_it_lacks(daemon, words):
    process = daemon.spawn(FAULTING, *words)
    own, whole = work(process)
    watcher = daemon.spawn("millimon", "watch", "--quiet", "--pid", process.pid)
    wait_for(lambda: live_report(daemon)["peak"]["rss_kb"] and last(daemon)["minor_faults"])
    got = last(daemon)
    assert_matches(got, whole, KEYS[:2])
    if words in [(), ("lasting",)]:
        assert_matches(got, own)
    else:
        assert 90 <= got["voluntary_switches"] < whole["voluntary_switches"]
    process.write_line("end")
    assert watcher.wait() == 0
    notice = daemon.final_report()["notices"].get("threads", "")
    assert ("voluntary_switches" in notice) == bool(words) and "whole" not in notice


def test_the_library_counts_the_threads_of_its_own_process(daemon):
    process = daemon.spawn(FAULTING, "library", "threads", "children")
    own, _ = work(process)
    end(daemon, process)
    assert_matches(last(daemon), own)
