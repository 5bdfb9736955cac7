"""Many connections, many jobs and many processes in a job: nothing is lost or counted twice."""

import itertools
import os
import random
import time

import pytest
from pytest import approx

from tests.e2e import wire
from tests.e2e.harness import total, wait_for
from tests.e2e.history import all_events

STEPS = int(os.environ.get("MILLIMON_CROWD_STEPS", 150))
SEED = int(os.environ.get("MILLIMON_CROWD_SEED", 1))
RANKS = 9


def gather(daemon, count=40):
    clients = [daemon.connect(wire.hello("bystander")) for _ in range(count)]
    for client in clients:
        client.flush()
    return clients


def flush_whole_bins(puppet):
    puppet.call("spin", wire.MS)
    puppet.flush()


def test_what_nobody_flushes_is_acknowledged_once_it_is_stored(daemon):
    quiet, leaving, *_ = gather(daemon)
    events = [wire.numbered(wire.event(number)) for number in range(20)]
    quiet.send(*events)
    leaving.send(*events, wire.numbered(wire.exited()))
    assert (quiet.next_ack()[0], leaving.next_ack()[0]) == (20, 21)
    daemon.kill()
    daemon.start()
    assert [len(all_events(daemon, job=job)) for job in (1, 2)] == [20, 20]


def test_flushes_that_overlap_are_each_answered_and_stored(daemon):
    clients, rng = gather(daemon), random.Random(SEED)
    sent = {client: 0 for client in clients}
    for token in range(100, 120):
        flushing = rng.sample(clients, 5)
        flush = wire.frame(wire.Type.FLUSH, token.to_bytes(8, "little"))
        for client in flushing:
            client.send(wire.numbered(wire.event(sent[client])), flush)
            sent[client] += 1
        leaving = daemon.connect(wire.hello("leaving"), flush)
        leaving.close()
        for client in flushing:
            while (ack := client.next_ack())[1] != token:
                continue
            assert ack[0] == sent[client]
    daemon.kill()
    daemon.start()
    assert sum(len(all_events(daemon, job=job)) for job in range(1, 41)) == 100


def test_a_process_is_folded_while_its_connection_waits_for_its_turn(unstarted):
    daemon = unstarted.start("--max-job-processes", 2)
    family = b"f" * 16
    member = daemon.connect(wire.hello(pid=101, start_ticks=1, family=family))
    member.flush()
    observer = daemon.connect(wire.hello(pid=100, start_ticks=1, stream=family, observer=True))
    observer.flush()
    daemon.json("/status")
    with daemon.process.paused():
        observer.send(wire.about(101, wire.exited()), wire.process(102, "next"))
        member.send(wire.event(1))
        member.close()
    observer.flush()
    (others,) = [p for p in daemon.json("/report")["processes"] if p["name"] == "(others)"]
    assert others["events"]["count"] == 1


class Poller:
    """Takes each bin once. What it has seen and what came late add up to the whole."""

    def __init__(self, daemon, since_ms, **query):
        self.daemon, self.query = daemon, query
        self.since_ms = since_ms
        self.replies = []

    def poll(self):
        reply = self.daemon.json("/summary", since=self.since_ms, **self.query)
        if reply["values"]:
            self.replies.append(reply)
            self.since_ms = reply["next_ms"]
        return reply

    def check(self, until_ms, busy_s):
        wait_for(lambda: self.poll()["ended"] or self.since_ms >= until_ms)
        assert total(self.replies) == approx(busy_s, abs=self.poll()["late_s"] + 1e-3)


class Team:
    """The ranks of one job, which work, fork, exec, leave and are replaced."""

    def __init__(self, daemon):
        self.daemon, self.rng = daemon, random.Random(SEED)
        self.numbers, self.spans = itertools.count(), 0
        self.ranks = [self.recruit() for _ in range(RANKS)]

    def recruit(self):
        # The leak checker of a forked child complains of its parent's threads.
        puppet = self.daemon.puppet(
            MILLIMON_JOB="team", MILLIMON_JOB_KEY="team", ASAN_OPTIONS="detect_leaks=0")
        self.work(puppet)
        puppet.flush()
        return puppet

    def work(self, puppet):
        puppet.call("span", "step", self.rng.randrange(3 * wire.MS))
        puppet.call("event", next(self.numbers))
        self.spans += 1

    def step(self):
        """The first rank stays as it is, for a poller to follow."""
        place = self.rng.randrange(RANKS)
        puppet, chance = self.ranks[place], self.rng.randrange(20)
        self.work(puppet)
        if chance < 4:
            flush_whole_bins(puppet)
        if chance == 0 and place > 0:
            assert puppet.finish() == 0
            self.ranks[place] = self.recruit()
        elif chance == 1 and place > 0:
            puppet.call("exec")
        elif chance == 2 and place > 0:
            puppet.call("fork")
            self.work(puppet)
            flush_whole_bins(puppet)
            puppet.call("exit", 0)

    def finish(self):
        """Returns the end of the job, and the time in its regions."""
        for puppet in self.ranks:
            puppet.flush()
            assert puppet.finish() == 0
        report = self.daemon.final_report(job="team")
        step = self.daemon.regions(job="team")["step"]
        assert sum(p["events"]["count"] for p in report["processes"]) == self.spans == step["count"]
        assert total(self.daemon.follow("team")) == approx(step["total_s"], abs=1e-3)
        return report["job"]["end_ms"], step["total_s"]


def test_pollers_get_each_bin_once(unstarted):
    daemon = unstarted.start("--max-job-processes", RANKS + 3)
    gather(daemon)
    since_ms = daemon.json("/status")["now_ms"]
    team = Team(daemon)
    first = {"job": "team", "pid": team.ranks[0].pid}
    of_sum, of_job, of_first = (Poller(daemon, since_ms, **q) for q in ({}, {"job": "team"}, first))
    for _ in range(STEPS):
        team.step()
        team.rng.choice([of_sum, of_job, of_first]).poll()
    end_ms, busy_s = team.finish()
    of_sum.check(end_ms, busy_s)
    of_job.check(end_ms, busy_s)
    of_first.check(end_ms, daemon.regions(**first)["step"]["total_s"])
    assert daemon.counter("processes_folded") > 0


def busy_ns(daemon, **query):
    return round(total([daemon.json("/summary", since=0, bin_ms=100, **query)]) * 1e9)


@pytest.mark.parametrize("jobs", [1, 3, 300])
def test_the_sum_is_that_of_the_jobs_after_any_kill(daemon, jobs):
    """Some frames are flushed, some left to a regular commit, some lost; then all are resent."""
    rng = random.Random(SEED)
    hellos = [wire.hello(f"job{n}", pid=100 + n, start_ticks=1) for n in range(jobs)]
    frames = [[] for _ in hellos]

    def connect():
        """Its last bin lies ahead, so that none before it is held back for more."""
        ahead = wire.busy(wire.now_ms() + 900, [(0, wire.MS)])
        clients = [daemon.connect(hello, wire.resume(0, 0), *sent, ahead)
                   for hello, sent in zip(hellos, frames)]
        wait_for(lambda: daemon.json("/status")["jobs_running"] == jobs)
        return clients

    clients = connect()
    for waits_for_commit in False, True, False:
        for _ in range(40):
            job = rng.randrange(jobs)
            frames[job].append(wire.numbered(wire.busy(wire.now_ms(), [(1000, wire.MS)])))
            (clients[job].flush if rng.randrange(3) == 0 else clients[job].send)(frames[job][-1])
        if waits_for_commit:
            time.sleep(1)
        end_ms = daemon.json("/status")["now_ms"]
        daemon.kill()
        daemon.start()
        clients = connect()
        wait_for(lambda: daemon.json("/summary", since=0, bin_ms=100)["next_ms"] > end_ms)
        expected = [1000 * len(sent) for sent in frames]
        wait_for(lambda: [busy_ns(daemon, job=f"job{n}") for n in range(jobs)] == expected)
        assert busy_ns(daemon) == sum(expected)


@pytest.mark.parametrize("bystanders", [0, 40])
@pytest.mark.parametrize("end", ["stop", "kill"])
def test_a_job_of_many_processes_stays_exact_through_restarts(unstarted, end, bystanders):
    daemon = unstarted.start("--max-job-processes", RANKS + 3)
    gather(daemon, bystanders)
    team = Team(daemon)
    for step in range(STEPS // 2):
        team.step()
        if step % 30 == 20:
            for puppet in team.ranks:
                team.work(puppet)
            time.sleep(team.rng.uniform(0, 0.1))
            getattr(daemon, end)()
            gather(daemon.start("--max-job-processes", RANKS + 3), bystanders)
    end_ms, busy_s = team.finish()
    wait_for(lambda: daemon.json("/summary", since=end_ms, bin_ms=100)["next_ms"] > end_ms)
    assert busy_ns(daemon) == busy_ns(daemon, job="team") == approx(busy_s * 1e9, abs=1e6)


def test_a_question_gets_fresh_bins_where_scans_are_seldom(daemon):
    for _ in range(900):
        daemon.connect(wire.hello("bystander", key="crowd"))
    puppet = daemon.puppet(MILLIMON_JOB="asked")
    puppet.call("begin", "step")
    puppet.flush()
    offset_ms = daemon.json("/status")["timeline_offset_ms"]
    lags_ms = []
    for pause_ms in range(70, 200, 15):
        time.sleep(pause_ms / 1000)
        asked_ms = wire.now_ms() + offset_ms
        lags_ms.append(asked_ms - daemon.json("/summary", job="asked")["next_ms"])
    # By the daemon's own clock: a scan's period and the margin. One that comes during a commit's
    # step is answered with the bins from that step's start.
    assert sorted(lags_ms)[-3] <= 40 + 10 + 2, lags_ms
