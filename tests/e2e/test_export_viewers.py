"""The formats trace and pprof, in speedscope and `go tool pprof`."""

import collections
import random

import pytest

from tests.e2e import wire
from tests.e2e.export_readers import read_in_speedscope, read_pprof
from tests.e2e.exporting import ODD_NAMES, export, join, long_ago_ms
from tests.e2e.harness import Daemon, parse_json
from tests.e2e.observing import run
from tests.e2e.sampling import build, needs_sampler
from tests.e2e.test_paths import follow, random_plan
from tests.e2e.wire import MS, Type, call

CPU, WAIT, ALLOCATED, FREED, PEAK = 0, 2, 3, 4, 6
CLEAR = "std::vector<int, std::allocator<int> >::clear()"
MARKUP = '<b>&"fit"'


def trace_of(daemon, job, *options):
    return parse_json(export(daemon, job, "trace", "-", *options).stdout.encode())["traceEvents"]


def paths_of(events):
    """Each span's path, from times alone, as a viewer finds it. No two spans may cross."""
    stacks, paths = collections.defaultdict(list), collections.Counter()
    for span in sorted((each for each in events if each["ph"] == "X"),
                       key=lambda each: (each["ts"], -each["dur"])):
        stack, end = stacks[span["pid"], span["tid"]], span["ts"] + span["dur"]
        while stack and stack[-1][1] <= span["ts"]:
            stack.pop()
        assert span["dur"] >= 0 and (not stack or end <= stack[-1][1])
        stack.append((span["name"], end))
        paths[tuple(name for name, _ in stack)] += 1
    return paths


def test_speedscope_shows_each_region_s_time(daemon, tmp_path):
    start = long_ago_ms(daemon)
    join(daemon, "j", 70, start, name="solver").flush(
        wire.define(Type.THREAD, 0, "main", 70), wire.define(Type.THREAD, 1, "worker", 71),
        wire.define(Type.REGION, 1, "step"), wire.define(Type.REGION, 2, MARKUP),
        *(wire.trace([1, 2], 30 * MS, start_ns=at * MS, thread=0)
          + wire.trace([1, 2], 10 * MS, start_ns=(at + 90) * MS, thread=0)
          + wire.trace([1], 100 * MS, 60 * MS, start_ns=at * MS, thread=0)
          for at in range(start, start + 500, 100)),
        wire.trace([2], 70 * MS, start_ns=start * MS, thread=1),
        wire.mark("half", (start + 250) * MS), wire.usage((start + 300) * MS, rss_kb=4096),
        wire.exited(time_ns=(start + 500) * MS))
    assert not export(daemon, "j", "trace", tmp_path / "t.json").stderr
    threads, regions = read_in_speedscope(tmp_path / "t.json")
    assert threads == {"solver[70] (pid 70), main (tid 70)": "500.00ms",
                       "solver[70] (pid 70), worker (tid 71)": "70.00ms"}
    assert regions == {"step": ("500.00ms", "300.00ms"), MARKUP: ("200.00ms", "200.00ms")}
    assert [(each["name"], each["ts"], each.get("args")) for each in trace_of(daemon, "j")
            if each["ph"] in "iC"] == [
        ("half", 250_000, None), ("memory", 300_000, {"rss_kb": 4096})]


@pytest.mark.parametrize("seed", range(3))
def test_spans_nest_as_they_were_called(daemon, seed):
    chance = random.Random(seed)
    plans = [random_plan(chance, 5, steps=1500) for _ in range(2)]
    follow(daemon, *([word for word in words if word[0] in "be"] for words, _ in plans))
    assert paths_of(trace_of(daemon, "nestings")) == collections.Counter(
        path for _, ended in plans for path in ended)


def test_a_long_run_says_that_only_its_last_spans_are_there(daemon):
    assert daemon.spawn("hammer", 1, 2, 5000, 0).wait() == 0
    daemon.final_report()
    result = export(daemon, "hammer", "trace", "-")
    events = parse_json(result.stdout.encode())["traceEvents"]
    paths = paths_of(events)
    assert len({each["tid"] for each in events if "not kept" in each["name"]}) == 2
    assert f"last spans are kept: {paths.total():,} of 20,000" in result.stderr
    assert paths["outer", "inner"] >= 998 and paths["inner", ] == 0


def test_a_killed_program_has_its_open_spans_and_phases(daemon):
    puppet = daemon.puppet(MILLIMON_JOB="dead")
    for words in [("phase", "solve"), ("span", "before", 1000), ("begin", "outer"),
                  *(("span", name, 1000) for name in ODD_NAMES), ("begin", "last")]:
        puppet.call(*words)
    puppet.flush()
    puppet.kill()
    daemon.final_report()
    events = trace_of(daemon, "dead")
    assert set(paths_of(events)) == {("solve",), ("before",), ("outer",),
                                     *(("outer", name) for name in [*ODD_NAMES, "last"])}
    assert [each["name"] for each in events if each.get("args") == {"unfinished": True}] == [
        "outer", "last"]


def test_processes_are_the_spans_of_a_plain_job_and_nodes_keep_theirs_apart(daemon, tmp_path):
    with Daemon() as other:
        for rank, node in enumerate([daemon, other.start()]):
            assert run(node, "--output", tmp_path, "sleep", 0.1, MILLIMON_JOB_KEY="k",
                       SLURM_PROCID=str(rank)).wait() == 0
    spans = [each for each in trace_of(daemon, tmp_path) if each["ph"] == "X"]
    assert [(each["name"], each["pid"]) for each in spans] == [("sleep", 1), ("sleep", 2)]
    assert all(each["dur"] >= 90_000 for each in spans) and spans[0]["ts"] != spans[1]["ts"]


def send_profiles(daemon):
    main = call("main", 5, file="a.cc")
    clear = call("_ZNSt6vectorIiSaIiEE5clearEv", 9, file="v.h", label=CLEAR)
    for rank in 0, 1:
        def weights(*pairs):
            return [wire.weight(kind, amount * (rank + 1), 80 + rank) for kind, amount in pairs]
        join(daemon, "j", 80 + rank, long_ago_ms(daemon), rank=rank).flush(
            wire.stack(weights((CPU, 7), (WAIT, 500)), main),
            wire.stack(weights((CPU, 60), (ALLOCATED, 9000), (PEAK, 8000), (FREED, 2000)),
                       main, clear),
            wire.exited())


def test_go_reads_each_kind_of_profile(daemon, tmp_path):
    send_profiles(daemon)
    path = tmp_path / "p"
    assert not export(daemon, "j", "pprof", path).stderr
    assert read_pprof(path, "samples") == {CLEAR: (180, 180), "main": (21, 201)}
    assert read_pprof(path, "wait") == {"main": (1500, 1500)}
    for kind, size in ("alloc_space", 27000), ("inuse_space", 21000), ("peak_space", 24000):
        assert read_pprof(path, kind) == {CLEAR: (size, size), "main": (0, size)}
    export(daemon, "j", "pprof", path, "--rank", 1)
    assert read_pprof(path, "samples", "-lines") == {
        f"{CLEAR} v.h:9": (120, 120), "main a.cc:5": (14, 134)}


@needs_sampler
def test_go_agrees_with_the_daemon_on_a_kept_run(daemon, tmp_path):
    program = build(daemon, "split")
    process = run(daemon, "--sample=997", "--output", tmp_path / "kept", program, 200)
    process.may_print_errors = True
    assert process.finish() == 0
    export(daemon, tmp_path / "kept", "pprof", tmp_path / "p")
    profile, read = daemon.json("/profile", limit=10000), read_pprof(tmp_path / "p", "samples")
    assert sum(own for own, _ in read.values()) == profile["total"]
    assert read["main"][1] >= read["seventy"][0] > read["ten"][0]
    assert {name: own for name, (own, _) in read.items() if own} == {
        each["name"]: each["self"] for each in profile["functions"] if each["self"]}
