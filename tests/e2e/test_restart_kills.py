"""SIGKILL at random moments under load. MILLIMON_KILL_ROUNDS and MILLIMON_KILL_SEED vary it."""

import itertools
import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from pytest import approx

from tests.e2e import wire
from tests.e2e.harness import total
from tests.e2e.history import STEP, all_events, assert_intact

ROUNDS = int(os.environ.get("MILLIMON_KILL_ROUNDS", 3))
SEED = int(os.environ.get("MILLIMON_KILL_SEED", 1))
BATCH = 100


class Sender:
    """Never resends what was acknowledged, so only the disk can have kept that."""

    def __init__(self):
        self.opening = wire.hello("sender", stream=b"s" * 16) + STEP
        self.stored = 0

    def send_batch(self, client):
        # An event that is applied twice replaces itself, but its span would count twice.
        client.flush(*(wire.numbered(wire.event(n, rss_kb=n)) + wire.numbered(wire.span(1, 1000))
                       for n in range(self.stored, self.stored + BATCH)))
        self.stored += BATCH

    def connect(self, daemon):
        return daemon.connect(self.opening, wire.resume(2 * self.stored, self.stored))


def until_killed(step):
    try:
        while True:
            step()
            time.sleep(0.01)
    except (EOFError, ConnectionError):
        pass


def test_every_flushed_event_survives_once(daemon):
    rng = random.Random(SEED)
    sender, puppet, done = Sender(), daemon.puppet(), threading.Event()
    short_numbers, short_jobs = itertools.count(), []

    def run_program():
        for batch in itertools.count():
            if done.wait(0.005):
                return batch
            puppet.call("record_range", batch * 20, batch * 20 + 20)
            puppet.call("span", "step", 100_000)

    def run_short_job():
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
            for _ in range(ROUNDS):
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
    print(f"{ROUNDS} kills: {sender.stored} flushed events, {batches * 20} through the library, "
          f"{next(short_numbers)} short jobs")
