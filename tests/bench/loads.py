"""Work for a daemon: many events, many jobs, a large profile."""

import random

from tests.e2e import wire
from tests.e2e.harness import Daemon, Process

JOBS_AT_ONCE = 20
JOB_EVENTS = 20


def record_events(daemon: Daemon, count: int, **env: str) -> Process:
    """Returns once they are stored, with the program still running."""
    program = daemon.spawn("bench_snapshots", **env)
    program.write_line(str(count))
    program.read_line()
    return program


def start_job(daemon: Daemon) -> wire.Client:
    client = wire.Client(daemon.socket)
    client.send(wire.hello("small"), wire.define(wire.Type.REGION, 1, "step"),
                *(wire.event(number, rss_kb=1000 + number) for number in range(JOB_EVENTS)),
                wire.span(1, wire.MS, count=JOB_EVENTS))
    return client


def run_short_jobs(daemon: Daemon, count: int) -> None:
    for _ in range(count // JOBS_AT_ONCE):
        clients = [start_job(daemon) for _ in range(JOBS_AT_ONCE)]
        for client in clients:
            client.send(wire.exited())
        for client in clients:
            client.flush()
            client.close()


def send_profile(client: wire.Client, stacks: int) -> None:
    """Twenty levels deep, in 5,000 functions. Each stack adds about ten nodes to an earlier one."""
    rng = random.Random(1)
    calls = [wire.call(f"engine::Module{number % 97}::step{number}", line, file=f"m{number % 97}.c")
             for number in range(5000) for line in range(1, 9)]
    made = [rng.choices(calls, k=20)]
    for _ in range(stacks):
        shared = rng.choice(made)[:rng.randrange(20)]
        made.append(shared + rng.choices(calls, k=20 - len(shared)))
    client.flush(*(wire.sample(*stack, weight=rng.randrange(1, 100)) for stack in made))
