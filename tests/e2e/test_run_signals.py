"""The command of `millimon run` gets each signal once, whoever else it was sent to."""

import os
import signal
import subprocess
from pathlib import Path
from signal import SIGCONT, SIGKILL, SIGRTMIN, SIGSTOP, SIGTERM, SIGUSR1, SIGUSR2

import pytest

from tests.e2e.harness import wait_for
from tests.e2e.observing import MILLIMON, WORKLOAD, children, live_report, state, witnesses

MOVES = ["own-group", "own-session"]
# Pending signals are taken lowest first, so this one overtakes none.
LAST = signal.SIGRTMAX


class Job:
    """`run` as the leader of a group, around a command that prints each signal and its sender."""

    def __init__(self, daemon, move=None):
        self.run = daemon.spawn("workload", "own-session", MILLIMON, "run", "--quiet",
                                *([WORKLOAD, move] if move else []), WORKLOAD, "signals")
        self.pid = self.run.pid
        self.command = int(self.run.read_line())
        self.witnesses = witnesses(self.pid, 2 if move else 1)

    def received(self):
        """All that run has to pass on comes before a last signal that it passes on."""
        os.kill(self.pid, LAST)
        lines = iter(self.run.read_line, f"{LAST} {self.pid}")
        return [int(line.split()[0]) for line in lines]


@pytest.fixture
def start(daemon):
    jobs = []
    yield lambda move=None: jobs.append(Job(daemon, move)) or jobs[-1]
    for job in jobs:
        if state(job.command) != "Z":
            os.kill(job.command, SIGKILL)


@pytest.mark.parametrize("move", [None, *MOVES])
def test_a_signal_to_run_alone_is_passed_on(start, move):
    job = start(move)
    for number in (signal.SIGHUP, SIGUSR1, SIGUSR1, signal.SIGINT, SIGTERM):
        os.kill(job.pid, number)
        assert job.run.read_line() == f"{number} {job.pid}"
    assert job.run.wait() == 5


@pytest.mark.parametrize("move", [None, *MOVES])
def test_a_signal_to_the_group_arrives_once(start, move):
    job = start(move)
    os.killpg(job.pid, SIGUSR1)
    assert job.received() == [SIGUSR1]
    os.kill(job.pid, SIGUSR1)
    assert job.received() == [SIGUSR1]


def test_a_burst_to_the_group_gains_none(start):
    job = start()
    for _ in range(200):
        os.killpg(job.pid, SIGRTMIN)
        os.killpg(job.pid, SIGUSR1)
        assert {job.run.read_line(), job.run.read_line()} == {
            f"{number} {os.getpid()}" for number in (SIGRTMIN, SIGUSR1)}
    assert job.received() == []


@pytest.mark.parametrize("move", [None, *MOVES])
@pytest.mark.parametrize("order", [1, -1], ids=["run first", "run last"])
def test_a_signal_to_each_process_arrives_once(start, move, order):
    job = start(move)
    # Paused, run cannot find this test slow.
    with job.run.paused():
        for pid in [job.pid, *children(job.pid)][::order]:
            os.kill(pid, SIGUSR2)
        for pid in job.witnesses:
            wait_for(lambda: "ShdPnd:\t" + "0" * 16 in Path(f"/proc/{pid}/status").read_text())
    assert job.received() == [SIGUSR2, SIGCONT]


def test_timeout_around_run_signals_it_twice_and_the_command_once(start):
    job = start()
    with job.run.paused():
        os.kill(job.pid, SIGUSR1)
        os.killpg(job.pid, SIGUSR1)
    assert job.received() == [SIGUSR1, SIGCONT]


def test_an_old_signal_to_the_witness_swallows_no_later_one(start):
    job = start()
    os.kill(job.witnesses[0], SIGUSR1)
    assert job.received() == job.received() == job.received() == []
    os.kill(job.pid, SIGUSR1)
    assert job.received() == [SIGUSR1]


@pytest.mark.parametrize("mishap", [SIGKILL, SIGSTOP])
def test_signals_pass_whatever_becomes_of_the_witness(start, mishap):
    job = start()
    os.kill(job.witnesses[0], mishap)
    os.kill(job.pid, SIGTERM)
    assert job.run.read_line() == f"{SIGTERM} {job.pid}"
    assert job.run.wait() == 5


@pytest.mark.parametrize("search, finds_command", [
    (["millimon"], False), (["-f", "millimon run"], False), (["-f", "workload signals"], True)])
def test_a_search_finds_the_witness_only_with_the_command(start, search, finds_command):
    job = start()
    wait_for(lambda: b"--quiet" not in Path(f"/proc/{job.witnesses[0]}/cmdline").read_bytes())
    found = subprocess.run(["pgrep", "-g", str(job.pid), *search], capture_output=True).stdout
    others = [job.command, *job.witnesses] if finds_command else []
    assert set(map(int, found.split())) == {job.pid, *others}


def test_the_witnesses_are_no_part_of_the_job(daemon, start):
    job = start("own-group")
    samples = len(wait_for(daemon.jobs) and daemon.json("/usage")["rss_kb"])
    wait_for(lambda: len(daemon.json("/usage")["rss_kb"]) > samples + 1)
    assert len(live_report(daemon)["processes"]) == 1
    os.kill(job.pid, SIGTERM)
    assert job.run.wait() == 5
    assert not any(Path(f"/proc/{pid}").exists() for pid in job.witnesses)
    assert "orphans" not in daemon.final_report()["notices"]
    assert max(filter(None, daemon.json("/usage")["processes"])) == 1


@pytest.mark.parametrize("move", [None, *MOVES])
@pytest.mark.parametrize("kill", [os.kill, os.killpg])
def test_sigkill_leaves_no_witness_and_the_command_only_if_sent_to_run(start, move, kill):
    job = start(move)
    assert job.received() == []
    os.kill(job.witnesses[-1], SIGSTOP)
    kill(job.pid, SIGKILL)
    wait_for(lambda: all(state(pid) == "Z" for pid in job.witnesses))
    if kill is os.killpg:
        wait_for(lambda: state(job.command) == "Z")
    else:
        os.kill(job.command, SIGUSR1)
        assert job.run.read_line() == f"{SIGUSR1} {os.getpid()}"
