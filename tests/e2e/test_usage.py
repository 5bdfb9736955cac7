"""Resource use over time, phases, marks and threads."""

import struct
import time

from pytest import approx

from tests.e2e import wire
from tests.e2e.harness import wait_for
from tests.e2e.wire import MS, SECOND


def test_usage_is_served_as_sent_and_totals_never_fall(daemon):
    start_ns = time.monotonic_ns() - 10 * SECOND
    client = daemon.connect(wire.hello(start_ns=start_ns))
    for second, rss_kb, read_bytes in (2, 100, 50), (4, 300, 70), (6, 200, 60):
        client.send(wire.usage(start_ns + second * SECOND, rss_kb=rss_kb, read_bytes=read_bytes,
                               user_ns=second * 400 * MS, system_ns=second * 100 * MS))
    client.flush()
    usage = daemon.json("/usage", pid=daemon.only_process()["pid"])
    assert [usage[key] for key in ("cpu_s", "rss_kb", "read_bytes", "pss_kb")] == [
        [1, 2, 3], [100, 300, 200], [50, 70, 70], [None] * 3]
    report = daemon.json("/report")
    assert (report["cpu_s"], report["peak"]["rss_kb"]) == (3, 300)
    assert (report["io"]["read_bytes"], report["io"]["write_bytes"]) == (70, None)


def test_a_metric_that_the_daemon_does_not_know_is_skipped(daemon):
    client = daemon.connect(wire.hello())
    for kind, rss_kb in (wire.Type.USAGE, 100), (wire.Type.METRICS, 200):
        body = struct.pack("<qQ3q", time.monotonic_ns(), 1 << 1 | 1 << 62 | 1 << 63, rss_kb, 7, -1)
        client.flush(wire.frame(kind, body))
        assert daemon.json("/usage")["rss_kb"][-1] == rss_kb
    assert daemon.counter("frames_malformed") == daemon.counter("frames_unknown") == 0


def test_the_usage_of_a_job_is_summed_over_its_processes(daemon):
    for rss_kb in 100, 200:
        daemon.connect(wire.hello(key="k")).flush(
            wire.usage(rss_kb=rss_kb, user_ns=SECOND, system_ns=0))
    assert wait_for(lambda: daemon.json("/usage")["rss_kb"][-1:] == [300])
    assert daemon.json("/report")["cpu_s"] == 2


def test_the_library_reports_usage_by_itself(daemon):
    puppet = daemon.puppet()
    puppet.call("start")
    puppet.flush()
    puppet.call("leak", 32768)
    wait_for(lambda: (daemon.json("/report")["peak"]["rss_kb"] or 0) > 32768)
    usage = daemon.json("/usage")
    assert usage["cpu_s"][-1] > 0 and usage["threads"][-1] >= 1 and usage["wchar_bytes"][-1] > 0


def test_a_phase_is_the_difference_between_its_edges(daemon):
    start_ns = time.monotonic_ns() - 10 * SECOND
    load = wire.phase(1, "load", start_ns + SECOND, 0, (1000, 100, -1, -1))
    daemon.connect(wire.hello(start_ns=start_ns)).flush(
        load, wire.mark("halfway", start_ns + 2 * SECOND),
        wire.phase(2, "solve", start_ns + 3 * SECOND, SECOND, (1500, 400, -1, -1)), load,
        wire.phase(3, "", start_ns + 7 * SECOND, 9 * SECOND, (1500, 350, -1, -1)))
    keys = "name", "wall_s", "cpu_s", "vmem_kb", "rss_kb", "pss_kb"
    assert [[phase[key] for key in keys] for phase in daemon.only_process()["phases"]] == [
        ["load", 2, 1, 500, 300, None], ["solve", 4, 8, 0, -50, None]]

    start = daemon.jobs()[0]["start_ms"]
    usage = daemon.json("/usage")
    assert [(phase["name"], phase["start_ms"] - start, phase["end_ms"] - start)
            for phase in usage["phases"]] == [("load", 1000, 3000), ("solve", 3000, 7000)]
    assert [(mark["name"], mark["time_ms"] - start) for mark in usage["marks"]] == [
        ("halfway", 2000)]


def test_the_library_measures_phases(daemon):
    puppet = daemon.puppet()
    first = puppet.call("phase", "load")
    puppet.call("leak", 16384)
    second = puppet.call("phase", "solve")
    assert puppet.finish() == 0
    load, solve = daemon.final_report()["processes"][0]["phases"]
    assert (load["name"], solve["name"]) == ("load", "solve")
    assert (0.99 * (second.before_ns - first.after_ns) <= load["wall_s"] * 1e9
            <= 1.01 * (second.after_ns - first.before_ns))
    assert load["rss_kb"] == approx(16384, rel=0.25) and load["cpu_s"] > 0


def test_each_thread_has_its_own_series(daemon):
    start = wire.now_ms() - 2000
    client = daemon.connect(wire.hello(start_ns=start * MS))
    for index, name in enumerate(["full", "half"]):
        client.send(wire.define(wire.Type.THREAD, index, name, 500 + index),
                    wire.busy(start, [(MS // (1 + index), MS)] * 1000, thread=index))
    client.flush(wire.exited(time_ns=(start + 1000) * MS))
    assert [(thread["thread"], thread["name"], set(thread["values"]) - {255})
            for thread in daemon.json("/threads", format="uchar")["threads"]] == [
        (500, "full", {200}), (501, "half", {100})]
    assert [sum(thread["values"]) for thread in daemon.json("/threads")["threads"]] == approx(
        [1, 0.5])


def test_threads_show_their_open_regions(daemon):
    program = daemon.spawn("crash", 1)
    program.read_line()
    wait_for(daemon.jobs)
    wait_for(lambda: {thread["name"]: thread["open_regions"]
                      for thread in daemon.json("/threads")["threads"]} == {
        "crash": ["outer"], "bystander": ["waiting"]})
