"""`millimon event`, `phase` and `mark` in shell scripts."""

import pytest

from tests.e2e.harness import Daemon
from tests.e2e.observing import MILLIMON, run


def test_a_leaking_script_gets_its_slope(daemon: Daemon) -> None:
    script = """set -e; printf -v piece '%1048576s' ''
        "$0" phase 'the loop'
        for i in {25..44}; do "$0" event $i; hoard[i]=$piece; done
        "$0" mark -- --done; true"""
    assert run(daemon, "bash", "-c", script, MILLIMON).wait() == 0
    root = daemon.final_report()["processes"][0]
    assert (root["events"]["count"], root["events"]["last"]) == (20, 44)
    assert root["events"]["dropped"] == 0
    assert root["leak"]["rss_kb"]["per_event"] == pytest.approx(1024, rel=0.15)
    (phase,) = root["phases"]
    assert phase["name"] == "the loop" and phase["cpu_s"] > 0
    assert [mark["name"] for mark in daemon.json("/usage")["marks"]] == ["--done"]


@pytest.mark.parametrize("shell, interval_s", [("sh", 0.01), ("bash", 0.01), ("sh", 3600)])
def test_the_commands_are_not_processes_of_the_job(daemon: Daemon, shell: str,
                                                   interval_s: float) -> None:
    script = """i=0; while [ $((i += 1)) -le 15 ]; do "$0" event $i; "$0" phase p; "$0" mark m; done
        exec "$0" mark last"""
    assert run(daemon, "--interval", interval_s, shell, "-c", script, MILLIMON).wait() == 0
    processes = daemon.final_report()["processes"]
    assert [(p["name"], p["events"]["count"]) for p in processes] == [(shell, 15)], processes


def test_callers_at_once_and_a_restart_lose_nothing(daemon: Daemon) -> None:
    script = 'for i in 1 2 3 4; do "$0" event $i & done; wait; echo; read x; "$0" event 5; true'
    process = run(daemon, "sh", "-c", script, MILLIMON)
    process.read_line()
    daemon.restart()
    assert process.finish() == 0
    daemon.final_report()
    events = daemon.json("/events")
    assert (events["count"], events["dropped"]) == (5, 0)


@pytest.mark.parametrize("arguments, env, status, words", [
    (["event", 1], {}, 0, "not under millimon run"),
    (["phase", "x"], {"MILLIMON_FAMILY": "5a" * 16}, 0, "has ended"),
    (["mark", "x"], {"MILLIMON_DISABLE": "1"}, 0, ""),
    (["event", -1], {}, 2, "whole number"),
    (["event", 2**64], {}, 2, "whole number"),
    (["phase"], {}, 2, "one argument"),
])
def test_outside_run(daemon: Daemon, arguments: list[object], env: dict[str, str], status: int,
                     words: str) -> None:
    process = daemon.spawn("millimon", *arguments, **env)
    process.may_print_errors = bool(words)
    assert process.wait() == status and words in process.errors()
