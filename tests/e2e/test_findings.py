"""What the model finds wrong with jobs whose history is known."""

import signal
import time

import pytest

from tests.e2e import wire
from tests.e2e.command import document
from tests.e2e.observing import run


def kinds(report):
    for finding in report["findings"]:
        assert list(finding) == ["kind", "summary", "advice", "evidence", "pid", "at"]
        assert finding["evidence"] and finding["summary"].endswith(".")
    return [finding["kind"] for finding in report["findings"]]


def events(rise_kb):
    return [wire.event(n, rss_kb=9000 + rise_kb(n)) for n in range(300)]


@pytest.mark.parametrize("frames, ending, expected, kill", [
    ([], {}, [], None),
    (events(lambda n: 0), {}, [], None),
    (events(lambda n: 51200 * (n >= 200)), {}, [], None),
    (events(lambda n: n % 7 * 4096 + 30 * n), {}, [], None),
    (events(lambda n: 8 * n), {}, ["leak"], None),
    (events(lambda n: 8 * n), {"exit_code": 3}, ["failed", "leak"], None),
    ([], {"exit_code": -1, "signal": signal.SIGSEGV}, ["crash"], None),
    ([], {"exit_code": -1, "signal": signal.SIGKILL}, [], "unknown"),
    ([wire.cgroup(9, 9, 0)], {"exit_code": -1, "signal": signal.SIGKILL}, [], "outside"),
    ([wire.cgroup(9, 9, 1)], {"exit_code": 137}, ["out_of_memory", "failed"], "memory"),
])
def test_one_process(daemon, frames, ending, expected, kill):
    daemon.connect(wire.hello("job", observer=len(frames) == 1)).flush(
        *frames, wire.exited(**ending))
    report = daemon.final_report()
    assert (kinds(report), report["verdicts"]["kill"]) == (expected, kill)
    assert document(daemon, "report")["findings"] == report["findings"]


@pytest.mark.parametrize("limit_kb, expected", [
    (10**5, ["out_of_memory", "leak"]), (10**9, ["leak"])])
def test_growth_over_time_is_only_possibly_a_leak(daemon, limit_kb, expected):
    start_ns = time.monotonic_ns() - 50 * wire.SECOND
    daemon.connect(wire.hello("job", start_ns=start_ns, observer=True)).flush(
        *[wire.usage(start_ns + i * wire.SECOND, rss_kb=9000 + 1024 * i) for i in range(50)],
        wire.cgroup(limit_kb, 60000, 0))
    report = daemon.json("/report")
    assert kinds(report) == expected and "possibly" in report["findings"][-1]["summary"]
    assert report["findings"][-1]["evidence"]["kb_per_s"] == pytest.approx(1024)


@pytest.mark.parametrize("busy_ms, uneven, expected", [
    ([900, 900, 910], False, []), ([1, 1, 3], False, []), ([300, 300, 900], True, ["imbalance"])])
def test_ranks(daemon, busy_ms, uneven, expected):
    start_ms = wire.now_ms() - 1000
    for rank, ms in enumerate(busy_ms):
        daemon.connect(wire.hello("job", key="k", rank=rank, pid=rank + 1,
                                  start_ns=start_ms * wire.MS)).flush(
            wire.busy(start_ms, [(wire.MS, wire.MS)] * ms),
            wire.exited(time_ns=(start_ms + 1000) * wire.MS))
    report = daemon.final_report()
    assert (kinds(report), report["imbalance"]["uneven"]) == (expected, uneven)
    assert all(finding["pid"] == 3 for finding in report["findings"])


def test_a_crash_comes_before_the_script_that_it_fails(daemon):
    first = daemon.connect(wire.hello("job", key="k", name="sh", pid=1, start_ticks=1))
    first.flush()
    for pid, number in (2, signal.SIGPIPE), (3, signal.SIGABRT), (4, signal.SIGSEGV):
        daemon.connect(wire.hello("job", key="k", name=f"p{pid}", pid=pid, parent_pid=1,
                                  parent_start_ticks=1)).flush(wire.exited(-1, number))
    first.flush(wire.exited(1))
    report = daemon.final_report()
    assert kinds(report) == ["crash", "failed"] and report["verdicts"]["first_failure"]["pid"] == 3
    assert report["findings"][0]["summary"] == "p3 was killed by SIGABRT."


def test_a_kept_report_has_them(daemon, tmp_path):
    assert run(daemon, "--output", tmp_path, "sh", "-c", "exit 3").wait() == 3
    assert kinds(document(daemon, "report", tmp_path)) == ["failed"]
