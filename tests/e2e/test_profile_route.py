"""/profile, from SAMPLE frames and from the library's own samples."""

import errno
import shutil
import struct
import subprocess

import pytest

from tests.e2e import wire
from tests.e2e.test_history import assert_same_everywhere
from tests.e2e.wire import call, sample

MOST = 2**64 - 1
MAIN = call("main", 12, file="a.c", offset=2)
WORK = call("work", 31, file="a.c", offset=1)
STACKS = [
    sample(MAIN, WORK, weight=60),
    sample(MAIN, WORK, WORK, WORK, weight=10),
    sample(MAIN, call("rest", 45, file="a.c", offset=5),
           call("dot", 3, file="a.h", offset=1, discriminator=2, inlined=True), weight=20),
    sample(MAIN, call("[libc]", no_lines=True), weight=10),
]


def text(daemon, format, **query):
    reply = daemon.get("/profile", format=format, **query)
    assert (reply.status, reply.headers.get_content_type()) == (200, "text/plain")
    return reply.body.decode()


def outline(node):
    return [node["name"], node["total"], node["self"], *map(outline, node["children"])]


def test_a_job_without_samples_has_an_empty_profile(daemon):
    daemon.connect(wire.hello()).flush(sample(MAIN, weight=0))
    profile = daemon.json("/profile")
    assert profile.pop("since_ms") <= profile.pop("until_ms")
    assert profile == {
        "kind": "cpu", "unit": "samples", "unattributed": 0,
        "total": 0, "method": None, "saturated": False, "truncated": 0, "functions": [],
        "lines": [], "tree": {"name": "all", "total": 0, "self": 0, "children": []}}
    assert text(daemon, "folded") == text(daemon, "llvm") == ""


def test_stacks_are_summed_by_path_function_and_line(daemon):
    daemon.connect(wire.hello()).flush(wire.notice("sample_method", "timer"), *STACKS)
    profile = daemon.json("/profile")
    assert (profile["total"], profile["method"]) == (100, "timer")
    assert outline(profile["tree"]) == ["all", 100, 0, [
        "main", 100, 0, ["work", 70, 60, ["work", 10, 0, ["work", 10, 10]]],
        ["rest", 20, 0, ["dot", 20, 20]], ["[libc]", 10, 10]]]
    assert [tuple(function.values()) for function in profile["functions"]] == [
        ("work", "a.c", 70, 70), ("dot", "a.h", 20, 20), ("[libc]", None, 10, 10),
        ("main", "a.c", 0, 100), ("rest", "a.c", 0, 20)]
    assert [(line["file"], line["line"], line["self"], line["total"],
             [tuple(target.values()) for target in line["targets"]])
            for line in profile["lines"]] == [
        ("a.c", 31, 70, 70, [("work", 10)]), ("a.h", 3, 20, 20, []),
        ("a.c", 12, 0, 100, [("work", 70), ("rest", 20), ("[libc]", 10)]), ("a.c", 45, 0, 20, [])]
    short = daemon.json("/profile", limit=1)
    assert (short["functions"], short["lines"]) == (profile["functions"][:1], profile["lines"][:1])


def test_the_text_formats(daemon):
    daemon.connect(wire.hello()).flush(*STACKS)
    assert text(daemon, "folded").splitlines() == [
        "main;work 60", "main;work;work;work 10", "main;rest;dot 20", "main;[libc] 10"]
    assert text(daemon, "llvm").splitlines() == [
        "main:90:90", " 2: 90 work:70 rest:20",
        "work:70:70", " 1: 70 work:10",
        "rest:20:20", " 5: dot:20", "  1.2: 20"]


ODD_NAMES = [b"a;b", b"a\nb:1:1", b"a\rb", b" a", b"a ", b"1st", b"#x", b"!x", b"[x", b"a:1 b",
             b"f 12", b"\xff", b"a\0b", b":", b"a:", b"a:1", b"\t", b"a\tb", b" ", b"x" * 1024]


def send_odd_names(daemon):
    daemon.connect(wire.hello()).flush(*(
        sample(call(name, 1), call(name, 2, inlined=True), call(name, 3)) for name in ODD_NAMES))


def test_names_cannot_break_a_folded_line(daemon):
    send_odd_names(daemon)
    assert len(daemon.json("/profile")["functions"]) == len(ODD_NAMES)
    lines = text(daemon, "folded").splitlines()
    assert [(line.count(";"), line[-2:]) for line in lines] == [(2, " 1")] * len(ODD_NAMES)


@pytest.mark.skipif(not shutil.which("llvm-profdata-14"), reason="needs llvm-profdata-14")
def test_llvm_reads_back_any_name(daemon):
    send_odd_names(daemon)
    path = daemon.folder / "odd.prof"
    path.write_text(text(daemon, "llvm"))
    assert path.read_bytes() == subprocess.check_output(
        ["llvm-profdata-14", "merge", "--sample", "--text", path, "-o", "-"])


def test_counts_saturate_and_say_so(daemon):
    client = daemon.connect(wire.hello())
    client.flush(sample(MAIN, WORK, weight=MOST))
    assert not daemon.json("/profile")["saturated"]
    client.flush(sample(MAIN, WORK), sample(MAIN, weight=5))
    profile = daemon.json("/profile")
    assert profile["saturated"]
    assert outline(profile["tree"]) == ["all", MOST, 0, ["main", MOST, 5, ["work", MOST, MOST]]]
    assert f"work:{MOST}:{MOST}\n" in text(daemon, "llvm")


@pytest.mark.parametrize("limit", [("--max-profile-nodes", 2), ("--max-names-per-user", 5)])
def test_past_a_limit_a_sample_goes_to_its_deepest_known_caller(unstarted, limit):
    daemon = unstarted.start(*limit)
    daemon.connect(wire.hello()).flush(
        *STACKS, sample(call("other"), weight=3), sample(MAIN, call("new"), is_call=True))
    profile = daemon.json("/profile")
    assert outline(profile["tree"]) == ["all", 103, 3, ["main", 100, 30, ["work", 70, 70]]]
    assert (profile["truncated"], daemon.counter("samples_truncated")) == (43, 5)
    assert text(daemon, "folded") == "main 30\nmain;work 70\n(truncated) 3\n"


@pytest.mark.parametrize("limit", ["--max-profile-nodes", "--max-names-per-user"])
def test_heavy_code_shows_though_it_comes_to_a_full_tree(unstarted, limit):
    daemon = unstarted.start(limit, 2000)
    client = daemon.connect(wire.hello("job"))
    for batch in range(10):
        client.flush(*(sample(MAIN, call("setup", n), call("step", batch)) for n in range(500)))
    client.flush(sample(MAIN, call("solve"), call("kernel"), weight=5000), wire.exited())
    profile = daemon.json("/profile", job="job")
    (main,) = profile["tree"]["children"]
    assert ["solve", 5000, 0, ["kernel", 5000, 5000]] in map(outline, main["children"])
    assert main["total"] == 10000 and 3000 <= profile["truncated"] < 5000
    assert_same_everywhere(daemon, lambda: daemon.json("/profile", job="job"))


def test_names_and_replies_are_bounded(unstarted):
    daemon = unstarted.start("--max-reply-mb", 1)
    daemon.connect(wire.hello()).flush(*(sample(call(f"{n:01024}", 1)) for n in range(5000)))
    assert daemon.counter("samples_truncated") == 1  # the 4,097th, which made room for the rest
    for format in "json", "folded", "llvm":
        assert daemon.get("/profile", format=format).status == 400


def test_the_tree_keeps_its_heaviest_nodes(daemon):
    daemon.connect(wire.hello()).flush(
        *(sample(MAIN, call(f"f{n}"), weight=n) for n in range(1, 5001)))
    (main,) = daemon.json("/profile")["tree"]["children"]
    assert main["total"] == sum(range(5001))
    assert [child["total"] for child in main["children"]] == list(range(5000, 1001, -1))


def test_a_profile_reads_the_same_after_a_crash_and_from_history(daemon):
    client = daemon.connect(wire.hello("sampled"))
    for frame in [*STACKS, *STACKS[:2], sample(MAIN, WORK, is_call=True)]:
        client.flush(frame)
    client.flush(wire.exited())
    assert_same_everywhere(daemon, lambda: [
        daemon.get("/profile", job="sampled", format=format).body
        for format in ("json", "folded", "llvm")])


def test_a_malformed_sample_is_refused_and_adds_nothing(daemon):
    def raw(depth, rest):
        return wire.frame(wire.Type.SAMPLE, struct.pack("<QII", 1, depth, 0) + rest)
    for cause, frame in [
        ("depth of 0", sample()), ("depth of 257", sample(*[MAIN] * 257)),
        ("depth of 1", sample(MAIN, is_call=True)), ("fewer calls", raw(2, MAIN)),
        ("past the end", raw(1, MAIN[:-1])), ("after its last", raw(1, MAIN + b"x")),
        ("function's name", sample(MAIN, call(""))), ("1024", sample(call("f", file="x" * 1025))),
        ("offset", sample(call("f", offset=65536))),
    ]:
        refusal = daemon.connect(wire.hello(), frame).refusal()
        assert refusal.code == errno.EPROTO and cause in refusal.cause
        assert daemon.json("/profile")["functions"] == []


def test_the_library_adds_samples_and_calls(daemon):
    assert daemon.spawn("interpreter").wait() == 0
    profile = daemon.json("/profile")
    assert profile["total"] == 15
    assert {function["name"]: function["file"] for function in profile["functions"]} == {
        "main": "app.lua", "solve": "app.lua", "dot": "vector.lua", "sqrt": None, "(unknown)": None}
    assert text(daemon, "llvm").splitlines() == [
        "solve:1007:3", " 3: 1000 sqrt:1000", " 3: dot:7", "  1.2: 7",
        "main:15:15", " 2: 15 solve:15", "sqrt:0:1000"]


def test_the_library_keeps_the_inner_part_of_a_long_stack(daemon):
    assert daemon.spawn("interpreter", "long").wait() == 0
    stacks = [line.split(";") for line in text(daemon, "folded").splitlines()]
    assert [(len(stack), stack[-1]) for stack in stacks] == [(256, "leaf 1"), (32, "leaf 1")]
    daemon.final_report()
    assert daemon.counter("calls_refused") == 2


def test_people_read_labels_and_compilers_linkage_names(daemon):
    whole, base = "_ZN4GridC1Ev", "_ZN4GridC2Ev"
    daemon.connect(wire.hello("job")).flush(
        sample(MAIN, call(whole, 5), weight=1),
        sample(MAIN, call(whole, 5, label="Grid::Grid()"), weight=2),
        sample(MAIN, call(whole, 5, label="too late"), weight=4),
        sample(MAIN, call(base, 5, label="Grid::Grid()"), weight=8), wire.exited())
    for restarted in False, True:
        if restarted:
            daemon.restart()
        assert text(daemon, "folded", job="job") == "main;Grid::Grid() 15\n"
        profile = daemon.json("/profile", job="job")
        assert [(f["name"], f["self"]) for f in profile["functions"]] == [
            ("Grid::Grid()", 15), ("main", 0)]
        assert [(line["function"], line["targets"]) for line in profile["lines"]] == [
            ("Grid::Grid()", []), ("main", [{"name": "Grid::Grid()", "count": 15}])]
        assert profile["tree"]["children"][0]["children"] == [
            {"name": "Grid::Grid()", "total": 15, "self": 15, "children": []}]
        llvm = text(daemon, "llvm", job="job")
        assert f" 2: 15 {base}:8 {whole}:7\n" in llvm and "Grid::" not in llvm


def test_labels_past_their_limit_cost_no_samples(daemon):
    daemon.connect(wire.hello("job")).flush(
        *(sample(call(f"f{n}", label=f"{n:x<1024}")) for n in range(4100)))
    names = [row.split()[0] for row in text(daemon, "folded").splitlines()]
    assert names == [f"{n:x<1024}" if n < 4096 else f"f{n}" for n in range(4100)]
