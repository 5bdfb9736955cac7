"""The examples, and the code in the documentation, do what they say."""

import re
import signal
import sys

import pytest
from pytest import approx

from tests.e2e.harness import ROOT, total


def first_block(path, language):
    return re.search(rf"^```{language}\n(.*?)^```", path.read_text(), re.M | re.S)[1]


def test_the_readme_shows_hello():
    readme = ROOT / "README.md"
    if not readme.exists():
        pytest.skip("there is no README.md")
    assert first_block(readme, "c") == (ROOT / "client-lib/examples/hello.c").read_text()


def test_hello(daemon):
    assert daemon.spawn("hello").wait() == 0
    assert daemon.final_report(job="hello")["processes"][0]["events"]["count"] == 1000
    assert daemon.regions()["work"]["count"] == 1000


def test_the_client_in_the_protocol_page(daemon):
    code = first_block(ROOT / "docs/protocol.md", "python")
    assert daemon.spawn(sys.executable, "-c", code).wait() == 0
    assert daemon.json("/events/7", job="tiny")["rss_kb"] == 2048
    assert total(daemon.follow("tiny")) == approx(0.05)


def test_particles_gives_one_answer_however_the_work_is_shared(daemon):
    variants = [["--threads", 1], ["--threads", 3], ["--threads", 3, "--imbalance"]]
    programs = [daemon.spawn("particles", "--events", 5, *flags) for flags in variants]
    assert len({program.read_line() for program in programs}) == 1
    assert [program.wait() for program in programs] == [0, 0, 0]


def test_particles_shows_its_phases_and_its_leak(daemon):
    assert daemon.spawn("particles", "--events", 60, "--leak", 1024).wait() == 0
    (process,) = daemon.final_report()["processes"]
    assert [phase["name"] for phase in process["phases"]] == ["initialize", "simulate", "finalize"]
    # An allocator adds its own overhead, and a sanitizer's adds much more.
    assert 1000 < process["leak"]["rss_kb"]["per_event"] < 1400
    assert process["peak"]["transmitted"] > 0


def test_particles_crashes_where_it_is_told(daemon):
    assert daemon.spawn("particles", "--crash", 3).wait() == -signal.SIGSEGV
    (process,) = daemon.final_report()["processes"]
    assert process["events"]["last"] == 3
    assert [entry["stack"] for entry in process["open_regions"]] == [["event", "tally"]]
