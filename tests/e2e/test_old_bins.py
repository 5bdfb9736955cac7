"""A job's older 100 ms bins leave memory, and are served as before."""

import random

import pytest

from tests.e2e import wire
from tests.e2e.harness import wait_for
from tests.e2e.history import STEP, sql, wait_until_out_of_memory
from tests.e2e.wire import MS

BINS = 6000  # ten minutes


class Job:
    def __init__(self, daemon, source=wire.Source.REGIONS):
        self.daemon, self.source = daemon, source
        offset_ms = daemon.json("/status")["timeline_offset_ms"]
        self.since = (wire.now_ms() + offset_ms - 4 * 3600_000) // 1000 * 1000
        self.start_ms = self.since - offset_ms
        self.greeting = wire.hello("job", start_ns=self.start_ms * MS)
        self.dice = random.Random(1)
        self.busy_ns = []
        self.flush()

    def flush(self, *frames):
        self.client = self.daemon.connect(self.greeting)
        self.client.flush(*[STEP] * (self.source == wire.Source.REGIONS), *frames)

    def frames(self, first, busy_ns):
        at_ms = self.start_ms + 100 * first
        for i in range(0, len(busy_ns), 3000):
            yield wire.busy(at_ms + 100 * i, [(ns, 50 * MS) for ns in busy_ns[i:i + 3000]], 100,
                            self.source, thread=0)
        if self.source == wire.Source.REGIONS:
            yield from (wire.region_slice(1, at_ms + 100 * i, ns) for i, ns in enumerate(busy_ns))

    def go_on(self, count):
        """Until it has been saved whole."""
        more = [self.dice.randrange(1, 50 * MS) for _ in range(count)]
        newest = self.shelves()[-1:]
        self.flush(*self.frames(len(self.busy_ns), more))
        self.busy_ns += more
        wait_for(lambda: self.shelves()[-1:] != newest)

    def shelves(self):
        return [row[0] for row in sql(self.daemon, "SELECT id FROM shelves ORDER BY id")]

    def summary(self, first, **query):
        def ready():
            reply = self.daemon.json("/summary", job="job", since=self.since + 100 * first,
                                     until=self.since + 100 * len(self.busy_ns), bin_ms=100,
                                     **query)
            return reply if len(reply["values"]) == len(self.busy_ns) - first else None
        return wait_for(ready)

    def check(self, first=0):
        reply = self.summary(first, by="region")
        assert [round(s * 1e9) for s in reply["values"]] == self.busy_ns[first:]
        assert reply["regions"][0]["values"] == reply["values"]


def test_they_outlast_a_kill_a_late_addition_and_the_jobs_end(daemon):
    job = Job(daemon)
    job.go_on(3 * BINS)
    job.check()
    job.flush(*job.frames(100, [7] * 10))
    job.busy_ns[100:110] = [ns + 7 for ns in job.busy_ns[100:110]]
    daemon.kill()
    daemon.start()
    assert daemon.json("/summary", job="job", since=job.since + 5000,
                       until=job.since + 5000)["threads"] == 1
    job.check()
    daemon.restart()
    kept = daemon.json("/kept", job="job")["sections"]
    assert len(kept) > 2 * 3 * len(job.busy_ns)
    job.flush(wire.exited())
    wait_until_out_of_memory(daemon, 1)
    job.check()


def test_the_store_keeps_an_hour_of_them_and_none_of_a_deleted_job(daemon):
    job = Job(daemon)
    job.go_on(2 * BINS)
    first = job.shelves()
    for _ in range(2):  # a save may come in the middle of the first
        job.go_on(8 * BINS)
    assert not set(first) & set(job.shelves())
    daemon.restart()
    job.check(12 * BINS)
    daemon.stop()
    sql(daemon, "DELETE FROM jobs")
    assert job.shelves() == []


def test_a_series_that_begins_as_a_copy_has_them_too(daemon):
    job = Job(daemon, wire.Source.CPU)
    job.go_on(5 * BINS)
    daemon.restart()
    end_ms = job.start_ms + 100 * len(job.busy_ns)
    job.flush(STEP, wire.busy(end_ms, [(MS, MS)]))
    for _ in range(2):
        reply = job.summary(0)
        assert reply["source"] == "auto"
        assert [round(s * 1e9) for s in reply["values"]] == job.busy_ns
        daemon.kill()
        daemon.start()


@pytest.mark.parametrize("damage", ["DELETE FROM shelves", "UPDATE shelves SET data = x'00'",
                                    "UPDATE shelves SET data = (SELECT data FROM saves)"])
def test_damage_to_them_is_an_error_and_not_zeros(daemon, damage):
    job = Job(daemon)
    job.go_on(3 * BINS)
    daemon.stop()
    sql(daemon, damage)
    daemon.start()
    assert daemon.get("/summary", job="job", since=job.since, bin_ms=100).status == 503
    assert daemon.get("/summary", job="job", since=job.since, bin_ms=1000).status == 200


def test_those_of_a_process_and_its_thread_leave_too_and_equal_ones_are_stored_once(daemon):
    job = Job(daemon)
    job.go_on(BINS)
    assert len(job.shelves()) == 2  # the job's and its process's; and their region's
    daemon.restart()
    pid = daemon.only_process(job="job")["pid"]
    reply = job.summary(0, pid=pid, by="region")
    assert [round(s * 1e9) for s in reply["values"]] == job.busy_ns
    assert reply["regions"][0]["values"] == reply["values"]


def test_an_old_thread_has_them_back_to_an_edge_of_its_widest_bins(daemon):
    edge_ms, count = 1024_000, 10_000
    offset_ms = daemon.json("/status")["timeline_offset_ms"]
    since = ((wire.now_ms() + offset_ms) // edge_ms - 1) * edge_ms
    start_ms = since - offset_ms - 400 * edge_ms
    busy_ns = random.Random(1).choices(range(50 * MS), k=count)
    client = daemon.connect(wire.hello("job", start_ns=start_ms * MS),
                            wire.busy(start_ms, [(MS, MS)], thread=0))
    client.flush()  # so that the rest is logged, and soon outweighs this save
    client.flush(*(wire.busy(since - offset_ms + 100 * i,
                             [(ns, 50 * MS) for ns in busy_ns[i:i + 2500]], 100, thread=0)
                   for i in range(0, count, 2500)))
    wait_for(lambda: sql(daemon, "SELECT id FROM shelves"))
    daemon.restart()
    reply = daemon.json("/threads", job="job", since=since, until=since + 100_000, points=1000)
    assert [round(s * 1e9) for s in reply["threads"][0]["values"]] == busy_ns[:1000]


def test_bins_from_just_before_a_long_gap_outlast_a_kill(daemon):
    start_ms = wire.now_ms() - 1300_000
    client = daemon.connect(wire.hello("job", start_ns=start_ms * MS))
    client.flush()
    client.flush(wire.busy(start_ms + 1000, [(MS, MS)] * 1000, thread=0),
                 wire.busy(start_ms + 1200_000, [(MS, MS)] * 10, thread=0))
    daemon.kill()
    daemon.start()
    pid = daemon.only_process(job="job")["pid"]
    assert sum(daemon.json("/summary", job="job", pid=pid, points=100)["values"]) == 1.01
    assert daemon.json("/threads", job="job")["threads"][0]["busy_s"] == 1.01
