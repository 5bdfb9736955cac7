"""A program written for MemoiProf gets that library's files, and reports at /memo."""

import json
import os
import re
import shlex
import signal
from pathlib import Path

import pytest

from tests.e2e.harness import ROOT, wait_for
from tests.e2e.installed import install, run, sanitized

REFERENCE = Path(os.environ.get("MILLIMON_SHARED_DATA", ROOT.parent / "shared/data")) / "memoiprof"
UUID = r"[0-9A-F]{8}-[0-9A-F]{4}-4[0-9A-F]{3}-[89AB][0-9A-F]{3}-[0-9A-F]{12}"


def read(folder, pattern="*"):
    return {path.name: json.loads(path.read_bytes()) for path in folder.glob(pattern)}


def write(daemon, folder, scenario, *arguments, **env):
    program = daemon.spawn("memoize", scenario, folder / f"{scenario}.json", *arguments, **env)
    assert program.wait() == 0
    return read(folder)


def counters(report):
    return {int(key, 16): entry["counter"] for key, entry in report["counts"].items()}


def function(daemon):
    def reported():
        functions = daemon.jobs() and daemon.json("/memo")["functions"]
        return functions and functions[0]["calls"] and functions[0]

    return wait_for(reported)


@pytest.mark.skipif(not REFERENCE.is_dir(), reason=f"no reference files in {REFERENCE}")
@pytest.mark.parametrize("scenario", ["mixed", "approx", "periodic", "fixed", "culled"])
def test_files_equal_the_reference(unstarted, tmp_path, scenario):
    ours, theirs = write(unstarted, tmp_path, scenario), read(REFERENCE, f"{scenario}.json*")
    (uuid,) = {report.pop("uuid") for report in ours.values() if "calls" in report}
    assert re.fullmatch(UUID, uuid)
    for report in theirs.values():
        report.pop("uuid", None)
    if scenario == "culled":  # MemoiProf divides integers, and so culls both inputs
        theirs["culled.json"]["counts"] = {
            key: {"key": key, "output": key, "counter": 5} for key in (f"{0:016x}", f"{1:016x}")}
    assert ours == theirs
    assert not re.search(r"\s", (tmp_path / f"{scenario}.json").read_text())


def test_the_culling_ratio_is_a_fraction(unstarted, tmp_path):
    report = write(unstarted, tmp_path, "tenth")["tenth.json"]
    assert counters(report) == {0: 17, 1: 2} and report["elements"] == 3


def test_random_sampling_keeps_one_in_x(unstarted, tmp_path):
    assert write(unstarted, tmp_path, "sampled")["sampled.json"]["calls"] == pytest.approx(
        10000, abs=570)  # six standard deviations


def test_the_bound_is_visible(daemon, tmp_path):
    report = write(daemon, tmp_path, "many")["many.json"]
    untracked = 300000 - 2 ** 18
    assert (report["elements"], report["untracked"]) == (2 ** 18, untracked)
    assert (report["calls"], report["hits"], report["misses"]) == (300010, 10, 300000)
    daemon.final_report()
    assert function(daemon)["untracked"] == untracked


def test_strings_are_escaped(unstarted, tmp_path):
    name = 'a"b\\c\n\x01é€😀'
    files = write(unstarted, tmp_path, "fixed", name + os.fsdecode(b"\xff\xed\xa0\x80\xe2"))
    assert {report["id"] for report in files.values()} == {name + "\ufffd" * 5}


def test_the_path_holds_the_time(unstarted, tmp_path):
    assert unstarted.spawn("memoize", "fixed", tmp_path).wait() == 0
    assert re.fullmatch(r"\d{8}_\d{6}_fixed\.json", min(read(tmp_path)))


def test_a_disabled_library_writes_nothing(unstarted, tmp_path):
    assert write(unstarted, tmp_path, "periodic", MILLIMON_DISABLE="1") == {}


def test_a_pipe_for_a_file_neither_blocks_nor_kills(unstarted, tmp_path):
    os.mkfifo(tmp_path / "f.json")
    assert unstarted.spawn("memoize", "fixed", tmp_path / "f.json").wait() == 0


@pytest.mark.skipif(sanitized(), reason="a sanitizer's own locks may be held at the fork")
def test_each_child_that_calls_has_files_of_its_own(unstarted, tmp_path):
    files = write(unstarted, tmp_path, "forks")
    children = [report for name, report in files.items() if re.fullmatch(r"forks.json.\d+", name)]
    assert sorted((report["calls"], report["hits"]) for report in children) == [
        (calls, 0) for calls in range(1, 8)]
    assert len({report["uuid"] for report in [files["forks.json"], *children]}) == 8


def test_the_daemon_gets_the_whole_report(daemon, tmp_path):
    write(daemon, tmp_path, "mixed")
    daemon.final_report()
    report = function(daemon)
    expected = {
        "name": "mixed", "signature": "g(int,float,double)", "final": True,
        "input_types": ["int", "float", "double"], "output_types": ["double", "int"],
        "calls": 4, "sampled": 4, "distinct": 3, "hits": 1, "untracked": 0,
        "inconsistent": {"calls": 1, "inputs": 1, "max_error": 1, "max_relative_error": 1}}
    assert {key: report[key] for key in expected} == expected
    assert [cache["hit_rate"] for cache in report["caches"]] == [0.25] * 3
    assert [(row["inputs"][0], row["outputs"], row["calls"]) for row in report["top"]] == [
        (-1, [1, 0], 2), (-2, [3, -2], 1), (3, [4, -3], 1)]


def test_exit_reports_and_writes_where_the_program_began(daemon, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert daemon.spawn("memoize", "exits", "f.json").wait() == 0
    assert counters(read(tmp_path)["f.json"]) == {0: 5, 1: 5}
    daemon.final_report()
    assert function(daemon)["final"]


def test_a_live_job_reports_unasked(daemon, tmp_path):
    program = daemon.spawn("memoize", "waits", tmp_path)
    assert program.read_line() == "paused"
    wait_for(lambda: function(daemon)["calls"] == 10)
    assert not function(daemon)["final"]
    assert program.finish() == 0


def test_a_killed_job_leaves_its_last_period(daemon, tmp_path):
    assert daemon.spawn("memoize", "killed", tmp_path / "f.json").wait() == -signal.SIGKILL
    assert set(read(tmp_path)) == {"f.json.part1", "f.json.part2", "f.json.index"}
    daemon.final_report()
    report = function(daemon)
    assert (report["calls"], report["distinct"], report["final"]) == (12, 3, False)


@pytest.mark.skipif(sanitized(), reason="the release variant covers installing")
def test_the_installed_interface_is_found_only_when_asked_for(unstarted, tmp_path):
    prefix = install(tmp_path / "prefix")
    (package,) = prefix.rglob("millimon-mp.pc")
    libraries = package.parents[1]
    assert not [*libraries.glob("libmp.*"), *prefix.glob("include/MemoiProfiler.h")]
    found = run("pkg-config", "--cflags", "--libs", "millimon-mp",
                PKG_CONFIG_PATH=str(package.parent))
    run("cc", ROOT / "tests/e2e/programs/memoize.c", "-o", tmp_path / "user", "-pthread",
        *shlex.split(found))
    run("c++", "-fsyntax-only", "-Wall", "-Wpedantic", "-Werror", "-x", "c++",
        prefix / "include/millimon/memoiprof/MemoiProfiler.h")
    assert unstarted.spawn(tmp_path / "user", "fixed", tmp_path / "f.json",
                           LD_LIBRARY_PATH=str(libraries)).wait() == 0
    assert counters(read(tmp_path, "f.json")["f.json"]) == {0: 1, 4: 1, 8: 1}
