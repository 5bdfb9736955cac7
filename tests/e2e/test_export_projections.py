"""millimon export --format projections, read back as Projections would."""

import random

from pytest import approx

from tests.e2e import wire
from tests.e2e.export_readers import read_projections, sample
from tests.e2e.exporting import ODD_NAMES, contents, export, join, long_ago_ms
from tests.e2e.wire import MS, SECOND, Type


def test_the_reader_takes_files_that_projections_loads():
    summaries = read_projections(sample("projections/demo"))
    assert summaries.entries == [("Main", "work(int n)"), ("Main", "flush()")]
    assert summaries.processors == 2 * [
        (0.001, [50, 50, 50, 100, 0], {"work(int n)": (2000, 4, 700), "flush()": (500, 1, 500)})]


def test_projections(known, tmp_path):
    result = export(known, "simulation", "projections", tmp_path / "s")
    assert read_projections(tmp_path / "s") == ([("Regions", "fit"), ("Regions", "track")], [
        (0.1, [29] * 30 + [100] * 10, {"fit": (46000, 40, 7000), "track": (80000, 40, 2000)}),
        (0.1, [0] * 10 + [50] * 5 + [0] * 25, {})])
    assert result.stdout.split() == "PE PID THREAD NAME 0 70 70 main 1 70 71 worker".split()
    assert "calls whose thread is not known" in result.stderr


def test_projections_orders_ranks_and_replaces_a_larger_set(known, tmp_path):
    ranks = [(0.1, [10 + n] * 10, {"step": (5000 + 1000 * n, 5 + n, 1000)}) for n in (0, 1)]
    assert not export(known, "ranks", "projections", tmp_path / "r").stderr
    assert read_projections(tmp_path / "r").processors == ranks
    export(known, "ranks", "projections", tmp_path / "r", "--rank", 1)
    assert read_projections(tmp_path / "r").processors == ranks[1:]


def test_projections_minds_the_files_beside_its_own(known, tmp_path):
    for suffix in "sum", "log", "projrc":
        (tmp_path / f"r.{suffix}").write_text("RUN_END 5\n")
    errors = export(known, "ranks", "projections", tmp_path / "r").stderr
    assert "r.sum away" in errors and "r.log away" in errors and "r.projrc, which" in errors
    assert {"r.sum", "r.log", "r.projrc"} - set(contents(tmp_path)) == {"r.projrc"}


def test_entry_points_have_neither_idle_time_nor_their_callees(daemon, tmp_path):
    puppet = daemon.puppet(MILLIMON_JOB="idle")
    begin = puppet.call("begin", "outer")
    inner = puppet.call("span", "inner", 30 * MS)
    rest = puppet.call("idle_begin")
    puppet.call("spin", 30 * MS)
    back = puppet.call("idle_end")
    puppet.call("spin", MS)
    end = puppet.call("end", "outer")
    assert puppet.finish() == 0
    daemon.final_report()
    daemon.restart()
    export(daemon, "idle", "projections", tmp_path / "p")
    ((_, _, totals),) = read_projections(tmp_path / "p").processors
    most_ns = end.after_ns - begin.before_ns - inner.result - (back.before_ns - rest.after_ns)
    time_us, calls, longest_us = totals["outer"]
    assert 990 <= time_us <= most_ns / 1000 + 600 and (calls, longest_us) == (1, time_us)


def test_one_thread_is_one_processor_though_polling_overfills_a_bin(daemon, tmp_path):
    start = long_ago_ms(daemon)
    end_ns = (start + 400) * MS
    busy = wire.busy(start, [(n * MS, 200 * MS) for n in (90, 110, 95, 105)], 100, wire.Source.CPU)
    join(daemon, "one", 9, start, name="gzip", observer=True).flush(
        busy, wire.usage(end_ns, user_ns=410 * MS, system_ns=0, threads=1), wire.about(9, busy),
        wire.about(9, wire.usage(end_ns, user_ns=400 * MS, system_ns=0, threads=1)),
        wire.exited(time_ns=end_ns))
    export(daemon, "one", "projections", tmp_path / "p")
    assert read_projections(tmp_path / "p").processors == [
        (0.1, [90, 100, 95, 100], {"gzip": (400_000, 1, 400_000)})]


def test_projections_of_a_long_job_with_odd_names(daemon, tmp_path):
    start = long_ago_ms(daemon, 80)
    join(daemon, "long", 9, start).flush(
        wire.define(Type.THREAD, 0, "\x1b[2J", 9),
        wire.busy(start, [(SECOND // 4, SECOND)] * 80, 1000, thread=0),
        *(wire.define(Type.REGION, n, name) + wire.span(n, n * 1000)
          for n, name in enumerate(ODD_NAMES, 1)),
        wire.define(Type.REGION, 20, "hours"), wire.span(20, 7200 * SECOND),
        wire.exited(time_ns=(start + 80000) * MS))
    result = export(daemon, "long", "projections", tmp_path / "o")
    names = ["say 'hi'", "two_lines", "back_", "=1+1", " @x", "-2,3", "_t", "a;b", "é__"]
    totals = {name: (n, 1, n) for n, name in enumerate(names, 1)}
    assert read_projections(tmp_path / "o").processors == [
        (1, [25] * 80, totals | {"hours": (2**31 - 1, 1, 2**31 - 1)})]
    assert "were cut" in result.stderr and "\x1b" not in result.stdout


def test_cpu_time_fills_as_many_processors_as_it_takes(daemon, tmp_path):
    generator = random.Random(8)
    percents = [generator.choice([0, 100, generator.randrange(301)]) for _ in range(49)] + [300]
    start = long_ago_ms(daemon)
    busy = wire.busy(start, [(n * MS, 400 * MS) for n in percents], 100, wire.Source.CPU)
    join(daemon, "plain", 9, start, name="solver", observer=True).flush(
        wire.about(9, busy), wire.exited(time_ns=(start + 5000) * MS))
    assert "0-2" in export(daemon, "plain", "projections", tmp_path / "p").stdout
    entries, processors = read_projections(tmp_path / "p")
    assert entries == [("Programs", "solver")] and len(processors) == 3
    assert [sum(bins) for bins in zip(*(each.busy for each in processors))] == percents
    assert all(each.totals["solver"][0] == 1000 * sum(each.busy) for each in processors)


def test_the_cpu_time_of_unseen_processes_has_its_own_processors(daemon, tmp_path):
    def cpu(percents):
        return wire.busy(start, [(n * MS, 400 * MS) for n in percents], 100, wire.Source.CPU)

    start = long_ago_ms(daemon)
    end_ns = (start + 400) * MS
    join(daemon, "script", 9, start, name="sh", observer=True).flush(
        cpu([10, 160, 60, 10]), wire.usage(end_ns, user_ns=240 * MS, system_ns=0),
        wire.about(9, cpu([10] * 4)),
        wire.about(9, wire.usage(end_ns, user_ns=40 * MS, system_ns=0)),
        wire.exited(time_ns=end_ns))
    assert "(short processes)" in export(daemon, "script", "projections", tmp_path / "p").stdout
    processors = read_projections(tmp_path / "p").processors
    assert [each.busy for each in processors] == [[10] * 4, [0, 100, 50, 0], [0, 50, 0, 0]]
    assert [each.totals["(short processes)"][0] for each in processors[1:]] == [150_000, 50_000]
    export(daemon, "script", "projections", tmp_path / "p", "--pid", 9)
    assert len(read_projections(tmp_path / "p").processors) == 1


def test_each_thread_has_its_own_entry_points(daemon, tmp_path):
    assert daemon.spawn("hammer", 2, 3, 1000, 0).wait() == 0
    pid = daemon.final_report()["processes"][0]["pid"]
    before = daemon.json("/threads", pid=pid)
    daemon.restart()
    assert daemon.json("/threads", pid=pid) == before
    (remark,) = export(daemon, "hammer", "projections", tmp_path / "p").stderr.splitlines()
    assert "the longest call is an estimate" in remark
    processors = read_projections(tmp_path / "p").processors
    assert len(processors) == 6
    for name, region in daemon.regions().items():
        times, calls, longest = zip(*(each.totals[name] for each in processors))
        assert calls == (1000,) * 6 and sum(times) == approx(region["self_s"] * 1e6, abs=3)
        assert all(most <= time for most, time in zip(longest, times))
        assert name == "outer" or max(longest) == approx(region["max_s"] * 1e6, abs=0.501)


def test_a_thread_after_an_exec_has_its_own_entry_points(daemon, tmp_path):
    puppet = daemon.puppet(MILLIMON_JOB="twice")
    for names in ["old", "both"], ["both", "both"]:
        for name in names:
            puppet.call("span", name, 1000)
            puppet.flush()
            daemon.regions()
        puppet.call("exec")
    puppet.finish()
    daemon.final_report()
    export(daemon, "twice", "projections", tmp_path / "p")
    assert [{name: totals[1] for name, totals in each.totals.items()}
            for each in read_projections(tmp_path / "p").processors] == [
        {"old": 1, "both": 1}, {"both": 2}]
