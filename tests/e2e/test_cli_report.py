"""What `millimon report` says about jobs whose history is known."""

import re
import time

import pytest

from tests.e2e import wire
from tests.e2e.command import document, millimon, prose


def test_no_job(daemon):
    assert "no job yet" in millimon(daemon, "report", status=1).stderr
    assert 'no job "x"' in millimon(daemon, "report", "x", status=1).stderr


@pytest.mark.parametrize("how, words", [
    ({}, "It finished after .* exit code 0"),
    ({"exit_code": 3}, "It failed after .* exit code 3"),
    ({"exit_code": -1, "signal": 9}, "killed by SIGKILL .* memory runs out"),
])
def test_endings(daemon, how, words):
    daemon.connect(wire.hello("job")).flush(wire.exited(**how))
    assert re.search(words, prose(daemon, "report"))


def test_what_a_killed_program_was_doing(daemon):
    puppet = daemon.puppet()
    puppet.call("phase", "setup")
    puppet.call("phase", "solve")
    puppet.call("event", 2**64 - 2)
    puppet.call("mark", "checkpoint")
    for name in ("outer", "inner"):
        puppet.call("begin", name)
    puppet.flush()
    assert "has been running" in prose(daemon, "report")
    puppet.kill()
    daemon.final_report()
    last = prose(daemon, "report").partition("What was it doing last?")[2]
    for expected in (f"last event: {2**64 - 2},", "phase: solve", "outer > inner", "checkpoint"):
        assert expected in last
    reply = document(daemon, "report")
    assert reply["processes"][0]["events"]["last"] == 2**64 - 2
    assert reply["regions"] == daemon.json("/regions") and reply["usage"] == daemon.json("/usage")


@pytest.mark.parametrize("numbers, rise_kb, words", [
    (range(500), lambda n: 8 * n + n % 3, r"Very likely.* \+8.00 KiB per event.* 475 points"),
    (range(500), lambda n: 8 * n + 300 * (n >= 250), "Very likely"),
    (range(500), lambda n: 51200 * (n >= 300), "One jump .* 50.0 MiB between events 299 and 300"),
    (range(0, 50000, 100), lambda n: 51200 * (n >= 9000), "One jump"),
    (range(10**6, 10**6 + 500), lambda n: 51200 * (n >= 10**6 + 400), "One jump"),
    (range(500), lambda n: 51200 * (n >= 250) + 60 * n, "One jump .* The rest may be a leak"),
    (range(500), lambda n: 51200 * (n >= 10), "No sign"),
    (range(500), lambda n: n % 7 * 4096, "No sign"),
    (range(500), lambda n: n % 7 * 4096 + 30 * n, "Possibly"),
    (range(500), lambda n: n // 50 * 4, "Hardly"),
    (range(30), lambda n: 1000 * n, "Too few events"),
])
def test_leaks_by_event(daemon, numbers, rise_kb, words):
    events = [wire.event(n, rss_kb=9000 + rise_kb(n)) for n in numbers]
    daemon.connect(wire.hello("job")).flush(*events, wire.exited())
    assert re.search(words, prose(daemon, "report"))


def test_the_daemon_gives_the_verdict_on_the_events_asked_for(daemon):
    events = [wire.event(n, rss_kb=9000 + 51200 * (n >= 100) + 2 * n) for n in range(300)]
    daemon.connect(wire.hello("job")).flush(*events, wire.exited())
    growth = daemon.only_process()["growth"]
    assert (growth["verdict"], growth["jump"]) == (
        "jump", {"from": 99, "event": 100, "rss_kb": 51202})
    assert growth["jump_share"] == pytest.approx(1, abs=0.02)
    assert [daemon.json("/report", **query)["leak_from"] for query in ({}, {"leak_from": 100})] == [
        25, 100]
    growth = daemon.only_process(leak_from=100)["growth"]
    assert (growth["verdict"], growth["jump_share"]) == ("steady", None)
    assert growth["rise_kb"] == pytest.approx(2 * 199)
    assert daemon.only_process(leak_from=200)["growth"]["verdict"] == "slight"
    assert daemon.only_process(leak_from=300)["growth"] == {
        "verdict": "unknown", "rise_kb": None, "jump": None, "jump_share": None,
        "rest_rises": False, "jump_stands_out": False, "notable_jumps": [0], "others_rising": [],
        "mean_event": None, "mean_kb": None}


def test_without_events_the_trend_is_over_time(daemon):
    start_ns = time.monotonic_ns() - 50 * wire.SECOND
    samples = [wire.usage(start_ns + i * wire.SECOND, rss_kb=9000 + 1024 * i) for i in range(50)]
    daemon.connect(wire.hello("job", start_ns=start_ns)).flush(*samples, wire.exited())
    assert re.search(r"Possibly.* \+60.0 MiB per minute.* weak evidence", prose(daemon, "report"))


def test_many_processes_make_a_short_page(daemon):
    for rank in range(60):
        client = daemon.connect(wire.hello("job", key="k", name=f"p{rank}", rank=rank))
        client.send(
            wire.usage(user_ns=rank * wire.SECOND, system_ns=0, rss_kb=10**6 if rank == 2 else 99),
            wire.phase(0, f"phase{rank}"), wire.event(1), wire.exited(exit_code=rank % 2))
    client.flush()
    daemon.final_report()
    page = millimon(daemon, "report").stdout
    table = page.partition("  PROCESS ")[2].partition("\n\n")[0]
    assert len(page.splitlines()) < 80
    assert "p59[" in table and "p2[" in table and "and 47 more processes" in table


def test_notices_are_shown(daemon):
    daemon.connect(wire.hello("job")).flush(
        wire.notice("cpu_method", "polling"), wire.notice("pss", "not permitted"), wire.exited())
    assert re.search("cpu: polling.* pss: not permitted", prose(daemon, "report"))


def test_a_profile_shows_its_hottest_functions(daemon):
    main = wire.call("main", 12, file="src/a.c")
    daemon.connect(wire.hello("job")).flush(
        wire.sample(main, wire.call("work", 31, file="src/a.c"), weight=20),
        wire.sample(main, wire.call("work", 32, file="src/a.c"), weight=40),
        wire.sample(main, wire.call("libz.so", no_lines=True), weight=30),
        wire.sample(main, weight=10), wire.exited())
    assert ("60% 60% work a.c:32 30% 30% libz.so - 10% 100% main a.c:12 Samples: 100."
            in prose(daemon, "report"))


MANY = "int, " * 20 + "int"


@pytest.mark.parametrize("name, shown", [
    ("tree<" + "pair<int, int>, " * 9 + "int>::find(key<int>) const", "tree<>::find(...) const"),
    ("tree<int>::find(int)", "tree<int>::find(int)"),
    (f"operator<({MANY})", "operator<(...)"),
    (f"out& operator<< <char>({MANY})", "out& operator<< <>(...)"),
    (f"box<&a::operator>, {MANY}>::operator->()", "box<>::operator->()"),
    (f"f({MANY})::{{lambda(int)#1}}::operator()(int)", "f(...)::{lambda(...)#1}::operator()(...)"),
    (f"(anonymous namespace)::f({MANY})", "(anonymous namespace)::f(...)"),
    (f"<Vec<fn({MANY}) -> u8> as Drop>::drop", "<Vec<> as Drop>::drop"),
    (f"void cut<pair<{MANY}...", "void cut<>"),
])
def test_a_long_name_has_its_templates_and_parameters_folded(daemon, name, shown):
    daemon.connect(wire.hello("job")).flush(wire.sample(wire.call(name, 1)), wire.exited())
    assert f"100% {shown} " in prose(daemon, "report")
    (line,) = daemon.json("/profile")["lines"]
    assert (line["function"], line.get("short_name", name)) == (name, shown)


def test_a_figure_is_not_parted_from_its_unit(daemon):
    notices = [wire.notice(f"n{i}", "x" * (60 + i) + " (1.16 MiB) more") for i in range(8)]
    daemon.connect(wire.hello("job")).flush(*notices, wire.exited())
    page = millimon(daemon, "report").stdout
    assert page.count("(1.16 MiB)") == 8 and "\n    (1.16 MiB)" in page


def test_names_cannot_steer_the_terminal(daemon):
    name = "é\x1b]0;x\x07\x9b\u202e\n"
    daemon.connect(wire.hello(name, key=name, name=name)).flush(
        wire.define(wire.Type.REGION, 1, name), wire.span(1, wire.MS), wire.phase(0, name),
        wire.mark(name), wire.notice(name, name), wire.exited())
    for arguments in (["report"], ["jobs"], ["report", "--json"], ["jobs", "--json"]):
        text = millimon(daemon, *arguments).stdout
        assert "é" in text and not set(text) & set("\x1b\x07\x9b\u202e")
    assert millimon(daemon, "report", LC_ALL="C").stdout.isascii()
    assert document(daemon, "jobs")["jobs"] == daemon.jobs()
