"""SIGKILL at seeded random moments. Each of KINDS does so many rounds on a history of its own,
asserts that nothing acknowledged is lost, and counts what it did."""

import itertools
import os
import random
import shutil
import signal
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from pytest import approx

from tests.e2e import wire
from tests.e2e.harness import TIMEOUT_S, Daemon, Process, total, wait_for
from tests.e2e.history import STEP, Faults, all_events, assert_intact, database_path, sql
from tests.e2e.observing import SINGLE_PUPPET, children
from tests.e2e.old_history import check_migrated, contents, fill_with_version_1

BATCH = 100


class Sender:
    """Never resends what was acknowledged, so only the disk can have kept that."""

    def __init__(self) -> None:
        self.opening = wire.hello("sender", stream=b"s" * 16) + STEP
        self.stored = 0

    def send_batch(self, client: wire.Client) -> None:
        # An event that is applied twice replaces itself, but its span would count twice.
        client.flush(*(wire.numbered(wire.event(n, rss_kb=n)) + wire.numbered(wire.span(1, 1000))
                       for n in range(self.stored, self.stored + BATCH)))
        self.stored += BATCH

    def connect(self, daemon: Daemon) -> wire.Client:
        return daemon.connect(self.opening, wire.resume(2 * self.stored, self.stored))


def until_killed(step: Callable[[], None]) -> None:
    try:
        while True:
            step()
            time.sleep(0.01)
    except (EOFError, ConnectionError):
        pass


def kill_daemons(daemon: Daemon, rng: random.Random, rounds: int) -> Counter[str]:
    """Under load from a sender that flushes, a program that does not, and short jobs."""
    daemon.start()
    sender, puppet, done = Sender(), daemon.puppet(), threading.Event()
    short_numbers = itertools.count()
    short_jobs: list[str] = []

    def run_program() -> int:
        batch = 0
        while not done.wait(0.005):
            puppet.call("record_range", batch * 20, batch * 20 + 20)
            puppet.call("span", "step", 100_000)
            batch += 1
        return batch

    def run_short_job() -> None:
        name = f"short {next(short_numbers)}"
        client = wire.Client(daemon.socket)
        try:
            client.flush(wire.hello(name), *map(wire.event, range(30)), wire.exited())
        finally:
            client.close()
        short_jobs.append(name)

    puppet.call("span", "first", 0)
    puppet.flush()
    sender.send_batch(sender.connect(daemon))
    with ThreadPoolExecutor() as pool:
        program = pool.submit(run_program)
        try:
            for _ in range(rounds):
                client = sender.connect(daemon)
                loads = [pool.submit(until_killed, lambda: sender.send_batch(client)),
                         pool.submit(until_killed, run_short_job)]
                time.sleep(rng.uniform(0, rng.choice([0.1, 0.4, 1.2])))
                daemon.kill()
                for load in loads:
                    load.result()
                client.close()
                assert_intact(daemon)

                daemon.start()
                count = daemon.only_process(job="sender")["events"]["count"]
                assert sender.stored <= count <= sender.stored + BATCH
                assert daemon.regions(job="sender")["step"]["count"] in (count, count - 1)
                while short_jobs:
                    assert daemon.only_process(job=short_jobs.pop())["events"]["count"] == 30
        finally:
            done.set()
    batches = program.result()
    sender.send_batch(sender.connect(daemon))
    puppet.flush()
    assert puppet.finish() == 0
    assert daemon.final_report(job="puppet")["job"]["id"] == 1

    for job, events, spans in ("sender", sender.stored, sender.stored), (1, batches * 20, batches):
        assert [event["event"] for event in all_events(daemon, job=job)] == list(range(events))
        assert daemon.regions(job=job)["step"]["count"] == spans
    busy_s = sum(region["total_s"] for region in daemon.regions(job=1).values())
    assert total(daemon.follow(1)) == approx(busy_s, abs=1e-3)
    return Counter({"daemon": rounds, "events": sender.stored + batches * 20})


VICTIMS = [{"program"}, {"run"}, {"run", "program"}, {"daemon", "program"}, {"daemon", "run"},
           {"daemon", "run", "program"}]


@dataclass
class Round:
    """A program under `run` that makes these calls: an event and a span, and at times a flush."""

    name: str
    victims: set[str]
    calls: list[str]
    done: int = 0  # calls that have returned
    flushed: int = 0  # calls before the last flush that succeeded

    def hear(self, run: Process) -> None:
        result = run.read_line().split()[0]
        if self.calls[self.done].startswith("flush") and result == "0":
            self.flushed = self.done
        self.done += 1

    def count(self, command: str, calls: int) -> int:
        return sum(call.startswith(command) for call in self.calls[:calls])

    def check(self, daemon: Daemon) -> int:
        """A daemon that lives reads the rest from shared memory, and a program resends it."""
        report = daemon.final_report(job=self.name)
        assert [job["name"] for job in daemon.jobs()].count(self.name) == 1, self
        (pid,) = {process["pid"] for process in report["processes"]}
        sure = self.flushed if self.victims >= {"daemon", "program"} else self.done
        events = [event["event"] for event in all_events(daemon, job=self.name, pid=pid)]
        assert events == list(range(len(events))), self
        spans = daemon.regions(job=self.name)["step"]["count"]
        for command, found in ("event", len(events)), ("span", spans):
            assert self.count(command, sure) <= found <= self.count(command, self.done + 1), self
        if self.victims == {"program"}:
            assert (report["job"]["state"], report["job"]["signal"]) == ("killed", 9), self
        elif "program" in self.victims:
            assert report["job"]["state"] in ("killed", "vanished"), self
        return len(events)


def play(daemon: Daemon, rng: random.Random, name: str, victims: set[str]) -> Round:
    flush = f"flush {int(TIMEOUT_S * 500)}"
    calls = [call for n in range(60) for call in [
        f"event {n}", f"span x{b'step'.hex()} 100000", *[flush] * (n == 0 or rng.random() < 0.2)]]
    played = Round(name, victims, calls)
    # To keep its report, a `run` that lives would start a daemon of its own.
    kept = daemon.folder / name if "run" in victims or "daemon" not in victims else None
    run = daemon.spawn("millimon", "run", "--quiet", "--interval", "0.1",
                       *(["--output", kept] if kept else []), *SINGLE_PUPPET, MILLIMON_JOB=name)
    run.read_line()
    (pid,) = (pid for pid, child in children(run.pid).items() if child == "puppet")
    run.write_line("\n".join(calls))
    for _ in range(rng.randrange(3, len(calls))):
        played.hear(run)
    time.sleep(rng.uniform(0, rng.choice([0, 0.002, 0.2])))
    # The program waits for more input, so its pid cannot have become another's.
    kills: dict[str, Callable[[], None]] = {
        "daemon": daemon.kill, "run": run.kill, "program": lambda: os.kill(pid, signal.SIGKILL)}
    for victim in rng.sample(sorted(victims), len(victims)):
        kills[victim]()
        if victim == "program" and "run" not in victims:  # the daemon may be storing its end
            time.sleep(rng.uniform(0, 0.008))
    if "daemon" in victims:
        assert_intact(daemon)
        daemon.start()
    if "program" not in victims:
        calls.append(flush)
        run.write_line(flush)
    run.close_input()
    while run.has_line():
        played.hear(run)
    assert "program" in victims or played.flushed == len(calls) - 1
    run.may_print_errors = True
    assert run.wait() in (-signal.SIGKILL, 128 + signal.SIGKILL), run.errors()
    if kept and (victims == {"program"} or any(kept.glob("millimon-*.json"))):
        reader = daemon.spawn("millimon", "report", kept)
        assert name in reader.read_line() and reader.wait() == 0
    return played


def kill_jobs(daemon: Daemon, rng: random.Random, rounds: int) -> Counter[str]:
    """The jobs are checked at the end, so each must also outlast the later kills of the daemon."""
    daemon.start()
    played = [play(daemon, rng, f"job-{n}", VICTIMS[n % len(VICTIMS)]) for n in range(rounds)]
    counts = Counter(victim for each in played for victim in each.victims)
    return counts + Counter(events=sum(each.check(daemon) for each in played))


COPIES = 3500  # more saves than SQLite's cache holds, so that it writes some before the commit


def start_converting(daemon: Daemon) -> Process:
    process = daemon.spawn("millimond", "--listen", "127.0.0.1:0", **daemon.env)
    process.may_print_errors = True
    wait_for(lambda: not process.running() or "converting" in process.errors())
    return process


def kill_migrations(daemon: Daemon, rng: random.Random, rounds: int) -> Counter[str]:
    """At a random time or a random write, again and again on what the last kill has left. That is
    format 1 unchanged, or what an undisturbed daemon makes of it."""
    fill_with_version_1(daemon, COPIES)
    state, template = database_path(daemon).parent, daemon.folder / "template"
    shutil.copytree(state, template)
    faults, old = Faults(daemon), contents(daemon)
    process, start_s = start_converting(daemon), time.monotonic()
    process.read_line()
    takes_s = time.monotonic() - start_s
    process.kill()
    converted = "SELECT job, data FROM saves WHERE job NOT IN (0, 3)"  # those two run on
    expected = sql(daemon, converted)
    counts: Counter[str] = Counter()
    while counts["daemon"] < rounds:
        shutil.rmtree(state)
        shutil.copytree(template, state)
        while counts["daemon"] < rounds:
            faults.set(write=rng.choice([0, -signal.SIGKILL]), spared_writes=rng.randrange(4000))
            process = start_converting(daemon)
            time.sleep(rng.uniform(0, 1.2 * takes_s))
            process.kill()
            counts["daemon"] += 1
            left = contents(daemon)
            if left[0] != old[0]:
                break
            assert left == old, "format 1 has changed"
            counts["before the conversion's commit"] += 1
        faults.set()
        check_migrated(daemon.start(), COPIES)
        daemon.stop()
        assert sql(daemon, converted) == expected, "the saves differ"
        assert_intact(daemon)
    return counts


KINDS = {"daemon": kill_daemons, "job": kill_jobs, "migration": kill_migrations}
