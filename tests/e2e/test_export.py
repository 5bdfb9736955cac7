"""millimon export and /report?format=perfmonmt, read back as the other tools would."""

import csv
import io
import json
import os
import random
import shutil
import subprocess

import pytest
from pytest import approx

from tests.e2e import wire
from tests.e2e.command import PROGRAM, millimon
from tests.e2e.export_readers import (
    read_csv, read_prmon, read_prmon_table, read_projections, sample)
from tests.e2e.exporting import FORMATS, ODD_NAMES, contents, export, send_simulation
from tests.e2e.harness import BUILD, parse_json, wait_for
from tests.e2e.observing import WORKLOAD, run
from tests.e2e.wire import MS, Type, call


def test_perfmonmt(known):
    text = export(known, "simulation", "perfmonmt", "-").stdout
    document = parse_json(text.encode())
    assert text == json.dumps(document, indent=4, sort_keys=True) + "\n"
    assert document == known.json("/report", job="simulation", format="perfmonmt")
    summary = document["summary"]
    absent = dict.fromkeys(summary["snapshotLevel"]["Execute"], 0)
    assert summary["snapshotLevel"] == {
        "Configure": absent, "Finalize": absent,
        "Initialize": {"dCPU": 500, "dWall": 1000, "cpuUtil": 0.5,
                       "dVmem": 500, "dRss": 300, "dPss": 210, "dSwap": 0},
        "Execute": {"dCPU": 2500, "dWall": 3000, "cpuUtil": approx(2.5 / 3),
                    "dVmem": 7500, "dRss": -50, "dPss": 10, "dSwap": 8}}
    assert (summary["nEvents"], summary["misc"]) == (40, {"cpuUtilEff": 75})
    assert summary["peaks"] == {"vmemPeak": 4560, "rssPeak": 540, "pssPeak": 893, "swapPeak": 8}
    assert summary["leakEstimates"] == {"vmemLeak": 64, "pssLeak": -3, "nPoints": 16}
    assert summary["sysInfo"]["coreNum"] == os.cpu_count() and summary["sysInfo"]["cpuModel"]
    assert summary["sysInfo"]["totMem"] * 1024 == (
        os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE"))
    assert set(summary["envInfo"]) == {"mallocLib", "mathLib"}
    assert document["eventLevel"] == {str(n): {
        "cpuTime": 1.5 * n, "wallTime": 2 * n, "vmem": 2000 + 64 * n, "rss": 500 + n,
        "pss": 900 - 7 * (n // 2) if n > 1 else 0, "swap": 0} for n in range(1, 41)}
    steps = "Initialize", "FirstEvent", "Finalize", "Callback", "preLoadProxy"
    assert document["componentLevel"] == dict.fromkeys(steps, {}) | {"Execute": {
        "track": {"count": 40, "wallTime": 120, "cpuTime": 0, "vmem": 0, "malloc": 0},
        "fit": {"count": 40, "wallTime": 46, "cpuTime": 0, "vmem": 0, "malloc": 0}}}
    late = known.json("/report", job="simulation", format="perfmonmt", leak_from=40)
    assert late["summary"]["leakEstimates"] == {"vmemLeak": 0, "pssLeak": 0, "nPoints": 1}


def test_perfmonmt_is_of_one_rank(known):
    for options, rank in ((), 1), (("--rank", 0), 0), (("--pid", 81), 1):
        result = export(known, "ranks", "perfmonmt", "-", *options)
        document = parse_json(result.stdout.encode())
        assert list(document["eventLevel"]) == [str(2**64 - 1 - rank)]
        assert document["summary"]["peaks"]["rssPeak"] == 100 + rank
        assert document["componentLevel"]["Execute"]["step"]["count"] == 5 + rank
        assert ("this is wire[81] rank 1; --pid or --rank" in result.stderr) == (not options)


def print_as_athena(document):
    """Asks for what Athena's printer does. Returns the CPU time of an event."""
    summary = document["summary"]
    for step in "Initialize", "Execute", "Finalize", "Callback", "preLoadProxy":
        for component in document["componentLevel"][step].values():
            "{count:d} {cpuTime:.2f} {vmem:.0f} {malloc:.0f}".format(**component)
    for step in "Configure", "Initialize", "Execute", "Finalize":
        "{dCPU:.0f} {dWall:.0f} {cpuUtil:.2f} {dVmem:d} {dRss:d} {dPss:d} {dSwap:d}".format(
            **summary["snapshotLevel"][step])
    execute = summary["snapshotLevel"]["Execute"]
    assert summary["nEvents"] / execute["dWall"] > 0
    return execute["dCPU"] / summary["nEvents"]


@pytest.mark.parametrize("job", ["simulation", "ranks", "empty", "stripped"])
def test_perfmonmt_has_all_that_athena_prints(known, job):
    each_ms = print_as_athena(json.loads(export(known, job, "perfmonmt", "-").stdout))
    assert each_ms == (2500 / 40 if job == "simulation" else 0)


@pytest.mark.parametrize("is_kept", [False, True])
def test_perfmonmt_calls_the_phase_of_the_events_execute(daemon, tmp_path, is_kept):
    script = ("m=$0; $m phase read; sleep 0.02; $m phase loop; $m event 1; sleep 0.02; $m event 2; "
              "sleep 0.02; $m phase write; sleep 0.02")
    assert run(daemon, "--output", tmp_path, "sh", "-c", script, PROGRAM).wait() == 0
    result = export(daemon, tmp_path if is_kept else "sh", "perfmonmt", "-")
    document = parse_json(result.stdout.encode())
    print_as_athena(document)
    steps = document["summary"]["snapshotLevel"]
    assert steps["Execute"] == steps["loop"] and {"read", "write"} < set(steps)
    assert document["summary"]["nEvents"] == 2
    assert ("eventLevel" not in document) == ("no eventLevel" in result.stderr) == is_kept


def test_the_reader_takes_files_of_prmon():
    table, summary = read_prmon(sample("prmon/prmon-3.2.0"))
    assert (table["wtime"], summary["Max"]["rchar"]) == ([1, 3, 5, 7], 7088)
    assert read_prmon_table(sample("prmon/prmon-2018.txt"))["pss"][:2] == [5116, 379469]


def test_prmon_has_the_columns_of_the_original(known, tmp_path):
    original, _ = read_prmon(sample("prmon/prmon-3.2.0"))
    export(known, "simulation", "prmon", tmp_path / "p")
    assert list(read_prmon(tmp_path / "p")[0]) == list(original)


def test_prmon(known, tmp_path):
    export(known, "simulation", "prmon", tmp_path / "p")
    table, summary = read_prmon(tmp_path / "p")
    start_s = known.json("/report", job="simulation")["job"]["start_ms"] // 1000
    assert {name: column for name, column in table.items() if any(column)} == {
        "Time": [start_s + 1, start_s + 2, start_s + 4], "wtime": [1, 2, 4],
        "rss": [100, 400, 400], "utime": [0, 1, 3], "rchar": [10, 20, 2**40],
        "nprocs": [1, 1, 1], "nthreads": [1, 2, 2]}
    assert [summary["Max"][name] for name in ("rss", "utime", "wtime")] == [540, 3, 4]
    assert [summary["Avg"][name] for name in ("rss", "nthreads", "rchar")] == [325, 1.75, 2**38]
    for options, rss_kb in ((), 101), (("--rank", 0), 100):
        export(known, "ranks", "prmon", tmp_path / "p", *options)
        assert read_prmon(tmp_path / "p")[0]["rss"] == [rss_kb]


def test_folded(known):
    lines = export(known, "simulation", "folded", "-").stdout.splitlines()
    assert sorted(lines) == ["main 7", "main;work 60"]


@pytest.mark.skipif(not shutil.which("llvm-profdata-14"), reason="needs llvm-profdata-14")
def test_llvm(known, tmp_path):
    export(known, "simulation", "llvm", tmp_path / "p")
    assert subprocess.check_output(
        ["llvm-profdata-14", "merge", "--sample", "--text", f"--weighted-input=2,{tmp_path}/p",
         "-o", "-"], text=True).splitlines() == [
        "main:134:120", " 2: 120 work:120", " 5: 14", "work:120:120", " 1: 120"]


def test_csv_tables(known, tmp_path):
    def table(*options):
        assert not export(known, "simulation", "csv", tmp_path / "t", *options).stderr
        return [{key: float(cell) if key != "name" else cell for key, cell in row.items() if cell}
                for row in read_csv(tmp_path / "t")]
    assert [row | {"time_ms": 0} for row in table()] == [
        {"pid": 70, "event": n, "time_ms": 0, "cpu_s": 15 * n / 10000, "wall_s": 2 * n / 1000,
         "vmem_kb": 2000 + 64 * n, "rss_kb": 500 + n, "hits": -n,
         **({"pss_kb": 900 - 7 * n // 2} if n % 2 == 0 else {})} for n in range(1, 41)]
    assert [[row[key] for key in ("name", "count", "total_s", "self_s", "max_s")]
            for row in table("--table", "regions")] == [
        ["track", 40, 0.12, 0.08, 0.003], ["fit", 40, 0.046, 0.046, 0.007]]
    assert [[row.get(key) for key in ("cpu_s", "rss_kb", "rchar_bytes")]
            for row in table("--table", "usage")] == [
        [0.5, 100, 10], [1, 400, 20], [3, None, 2**40]]


def test_csv_lines_up_the_stats_of_all_processes(known, tmp_path):
    def rows(*options):
        export(known, "ranks", "csv", tmp_path / "t", *options)
        return [{key: int(cell) for key, cell in row.items() if cell and key != "time_ms"}
                for row in read_csv(tmp_path / "t")]
    both = [
        {"pid": 81, "rank": 1, "event": 2**64 - 2, "rss_kb": 101, "b": 10, "a": 11, "stat:pid": 12},
        {"pid": 80, "rank": 0, "event": 2**64 - 1, "rss_kb": 100, "a": 0, "stat:event": 1}]
    assert rows() == both and rows("--rank", 0) == both[1:]


def test_no_name_becomes_a_formula(daemon, tmp_path):
    generator = random.Random(8)
    names = ODD_NAMES + ["".join(generator.choices("=+-@ \t\r\n\",;'a", k=3)) + str(n)
                         for n in range(20)]
    daemon.connect(wire.hello("odd")).flush(
        *(wire.define(Type.STAT, n, name) + wire.define(Type.REGION, n + 1, name)
          + wire.span(n + 1, 1000 - n) for n, name in enumerate(names)),
        wire.event(1, {n: n for n in range(len(names))}))
    safe = ["'" * (name.lstrip(" ")[0] in "=+-@\t\r\n") + name for name in names]
    export(daemon, "odd", "csv", tmp_path / "t", "--table", "regions")
    assert [row["name"] for row in read_csv(tmp_path / "t")] == safe
    export(daemon, "odd", "csv", tmp_path / "t")
    (row,) = read_csv(tmp_path / "t")
    assert list(row.items())[10:] == [(name, str(n)) for n, name in enumerate(safe)]
    served = daemon.get("/events", encoding="csv").body.decode()
    assert next(csv.reader(io.StringIO(served, newline="")))[8:] == safe
    assert list(daemon.json("/report", format="perfmonmt")["componentLevel"]["Execute"]) == names


def test_many_stored_events_pass_a_small_limit_on_replies(daemon, tmp_path):
    count = 60000
    daemon.connect(wire.hello("many")).flush(
        *(wire.event(3 * n, rss_kb=10**6 if n == 31337 else n) for n in range(count)),
        wire.exited())
    daemon.restart("--max-reply-mb", 1)
    export(daemon, "many", "csv", tmp_path / "t")
    assert [(int(row["event"]), int(row["rss_kb"])) for row in read_csv(tmp_path / "t")] == [
        (3 * n, 10**6 if n == 31337 else n) for n in range(count)]
    document = parse_json(export(daemon, "many", "perfmonmt", "-").stdout.encode())
    events = document["eventLevel"]
    assert document["summary"]["nEvents"] == count and 9000 < len(events) <= 10000
    assert [events[str(3 * n)]["rss"] for n in (0, 31337, count - 1)] == [0, 10**6, count - 1]


def test_a_refusal_of_the_daemon_is_passed_on(unstarted, tmp_path):
    unstarted.start("--max-reply-mb", 1).connect(wire.hello("wide")).flush(
        *(wire.sample(call("f" * 250), call(f"g{n}")) for n in range(5000)))
    assert "--max-reply-mb" in export(unstarted, "wide", "folded", tmp_path / "f", status=1).stderr
    assert not contents(tmp_path)


def test_exports_are_the_same_by_url_and_after_a_restart(daemon, tmp_path):
    def everything(*options, **env):
        for format in FORMATS:
            export(daemon, "simulation", format, tmp_path / format, *options, **env)
        return contents(tmp_path)
    send_simulation(daemon)
    before = everything()
    assert len(before) == 11
    for path in tmp_path.iterdir():
        path.unlink()
    daemon.restart()
    assert everything("--url", daemon.url, MILLIMON_SOCKET="/dev/null/none") == before


def test_kept_reports_export_as_their_daemon_does(daemon, tmp_path):
    live, kept, reports = (tmp_path / name for name in ("live", "kept", "reports"))
    process = run(daemon, "--name", "j", "--output", reports, "sh", "-c",
                  'read x; "$0" --events 30', BUILD / "bin/particles", MILLIMON_JOB_KEY="k")
    wait_for(daemon.jobs)
    daemon.connect(wire.hello("j", key="k")).flush(
        wire.sample(call("main", 2), call("work", 1), weight=60), wire.exited())
    assert process.finish() == 0
    for folder, job, env in (live, "j", {}), (kept, reports, {"MILLIMON_SOCKET": "/dev/null/no"}):
        folder.mkdir()
        for format in FORMATS[:-1]:
            export(daemon, job, format, folder / format, **env)
        for table in "regions", "usage":
            export(daemon, job, "csv", folder / table, "--table", table, **env)
    live, kept = contents(live), contents(kept)
    whole, part = (json.loads(each.pop("perfmonmt")) for each in (live, kept))
    assert len(whole.pop("eventLevel")) == 30 and whole == part
    assert live == kept
    assert "--table usage" in export(daemon, reports, "csv", "-").stderr
    assert "no single events" in export(daemon, reports, "csv", "-", "--table", "events",
                                        status=1).stderr
    assert "found no report" in export(daemon, tmp_path / "none", "csv", "-", status=1).stderr


def test_a_running_program(daemon, tmp_path):
    puppet = daemon.puppet(MILLIMON_JOB="live")
    puppet.call("define", "work", 1)
    puppet.call("event", 1)
    spans = [puppet.call("span", "work", 20 * MS) for _ in range(3)]
    least_us = sum(span.result for span in spans) * 0.99 / 1000
    most_us = sum(span.after_ns - span.before_ns for span in spans) * 1.01 / 1000
    puppet.flush()
    wait_for(lambda: 1e6 * sum(value or 0 for value in daemon.json(
        "/threads", points=10000)["threads"][0]["values"]) >= least_us)

    export(daemon, "live", "projections", tmp_path / "p")
    ((bin_s, busy, totals),) = read_projections(tmp_path / "p").processors
    assert least_us <= totals["work"][0] <= most_us and totals["work"][1] == 3
    assert sum(busy) * bin_s * 1e4 == approx(totals["work"][0], rel=0.1)
    work = daemon.json("/report", format="perfmonmt")["componentLevel"]["Execute"]["work"]
    assert work["wallTime"] == approx(totals["work"][0] / 1000, abs=0.001)
    assert work["cpuTime"] == approx(1000 * daemon.regions()["work"]["cpu_s"]) and work["cpuTime"]
    rows = list(csv.DictReader(io.StringIO(export(daemon, "live", "csv", "-").stdout)))
    assert [(int(row["pid"]), row["event"]) for row in rows] == [(puppet.pid, "1")]


def test_a_job_of_run(daemon, tmp_path):
    process = run(daemon, "--name", "plain", "--interval", 0.05, "--prmon", tmp_path / "own",
                  WORKLOAD, "hold", 32)
    process.read_line()
    wait_for(lambda: daemon.jobs() and (daemon.json("/report")["peak"]["pss_kb"] or 0) > 32768)
    assert process.finish() == 0
    report = daemon.final_report()

    export(daemon, "plain", "prmon", tmp_path / "p")
    own, exported = (read_prmon(tmp_path / name)[1]["Max"] for name in ("own", "p"))
    for name in "pss", "rss", "vmem", "rchar", "wchar", "nprocs", "nthreads":
        assert exported[name] == own[name], name
    export(daemon, "plain", "projections", tmp_path / "p")
    (row,) = daemon.json("/threads")["threads"]
    assert sum(each.totals["workload"][0] for each in read_projections(tmp_path / "p").processors
               ) == approx(sum(row["values"]) * 1e6, rel=0.01)
    summary = daemon.json("/report", format="perfmonmt")["summary"]
    assert summary["snapshotLevel"]["Execute"]["dCPU"] == approx(1000 * report["cpu_s"])
    assert summary["peaks"]["pssPeak"] == own["pss"] and summary["nEvents"] == 0
    assert "this is --table usage" in export(daemon, "plain", "csv", tmp_path / "t").stderr
    assert max(int(row["pss_kb"] or 0) for row in read_csv(tmp_path / "t")) == own["pss"]


@pytest.mark.parametrize("job, arguments, status, message", [
    ("empty", "projections", 1, "has no threads"),
    ("empty", "prmon", 1, "has no samples of CPU time"),
    ("empty", "folded", 1, "has no profile; millimon run --sample"),
    ("empty", "pprof", 1, "has no profile; millimon run --sample"),
    ("empty", "llvm", 1, "has no profile"),
    ("stripped", "llvm", 1, "has a line number"),
    ("empty", "csv", 1, "has no events, and no samples"),
    ("empty", "csv --table events", 1, "has no events"),
    ("empty", "csv --table regions", 1, "has no regions"),
    ("absent", "csv", 1, 'there is no job "absent"'),
    ("ranks", "csv --rank 2", 1, "has no process with that pid or rank"),
    ("ranks", "xml", 2, "--format takes html, trace, pprof, perfmonmt"),
    ("ranks", "csv --table bins", 2, "--table takes events"),
    ("ranks", "prmon --table usage", 2, "only with --format csv"),
    ("ranks", "csv --pid x", 2, "--pid takes a whole number"),
    ("ranks", "prmon --output -", 2, "several files"),
    ("ranks", "projections --output /dev/null/", 2, "add a name"),
    ("ranks", "prmon --output /dev/fd/1", 2, "several files"),
    ("ranks", "prmon --output /dev/null/.", 2, "add a name"),
    ("ranks", "csv --output=", 2, "--output needs a path"),
])
def test_what_cannot_be_exported_is_explained(known, tmp_path, job, arguments, status, message):
    format, *options = arguments.split()
    result = export(known, job, format, tmp_path / "x", *options, status=status)
    assert message in result.stderr and result.stderr.count("\n") == 1
    assert not result.stdout and not contents(tmp_path)


def test_the_format_and_the_output_must_be_given(known):
    assert "--format is missing" in millimon(known, "export", "-o", "-", status=2).stderr
    assert "--output needs" in millimon(known, "export", "--format", "csv", status=2).stderr
