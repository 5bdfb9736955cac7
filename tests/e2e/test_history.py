"""A job answers the same wherever it is kept."""

import random

from pytest import approx

from tests.e2e import wire
from tests.e2e.harness import parse_json, total, wait_for
from tests.e2e.history import STEP, all_events, wait_until_out_of_memory


def answers(daemon, job, pids=(), event=30):
    queries = [
        ("/jobs", {}), ("/report", {}), ("/report", {"leak_from": 700}), ("/regions", {}),
        ("/threads", {}), ("/usage", {}), ("/events", {"limit": 10000}),
        ("/events", {"points": 20}), ("/events", {"encoding": "csv"}),
        (f"/events/{event}", {"pid": pids[0]} if pids else {}),
        ("/summary", {}), ("/summary", {"format": "uchar"}), ("/summary", {"points": 50}),
        ("/summary", {"since": 0}), ("/summary", {"source": "cpu"}),
        ("/summary", {"encoding": "raw"}),
        ("/profile", {}), ("/profile", {"format": "folded"}), ("/profile", {"format": "llvm"}),
        ("/memo", {}),
        *((path, {"pid": pid}) for pid in pids for path in ("/summary", "/regions", "/usage")),
    ]
    found = {}
    for path, query in queries:
        reply = daemon.get(path, job=job, **query)
        assert reply.status == 200, (path, query, reply.body)
        is_json = reply.headers.get_content_type() == "application/json"
        body = parse_json(reply.body) | {"now_ms": None} if is_json else reply.body
        found[f"{path} {query}"] = body
    return found


def assert_same_everywhere(daemon, ask):
    """Starts with the hardest case: the job is in the log of a daemon that is killed."""
    expected = ask()
    job_id = daemon.jobs()[0]["id"]
    daemon.kill()
    daemon.start()
    assert ask() == expected
    wait_until_out_of_memory(daemon, job_id)
    assert ask() == expected
    daemon.restart()
    assert ask() == expected


def test_a_program_reads_the_same_from_memory_and_disk(daemon):
    puppet = daemon.puppet()
    puppet.call("phase", "read")
    puppet.call("stat", "tracks", 7)
    for number in range(40):
        puppet.call("event", number)
        puppet.call("span", f"region {number % 3}", 200_000)
    puppet.call("mark", "half")
    puppet.call("phase", "write")
    puppet.call("record_range", 40, 2000)
    puppet.call("begin", "dying")
    puppet.flush()
    puppet.kill()
    job_id = daemon.final_report()["job"]["id"]
    assert daemon.only_process()["open_regions"][0]["stack"] == ["dying"]

    expected = answers(daemon, job_id, [puppet.pid])
    wait_until_out_of_memory(daemon, job_id)
    assert answers(daemon, job_id, [puppet.pid]) == expected
    daemon.kill()
    assert answers(daemon.start(), job_id, [puppet.pid]) == expected
    daemon.restart()
    assert answers(daemon, job_id, [puppet.pid]) == expected


def test_the_last_minute_keeps_every_millisecond(daemon):
    rng = random.Random(1)
    bins = [(rng.randrange(wire.MS), wire.MS) for _ in range(90_000)]
    start_ms = daemon.send_history("long", bins)

    def ask():
        minute = daemon.json("/summary", job="long", since=start_ms + 30_000)
        assert minute["bin_ms"] == 1
        assert minute["values"] == approx([busy / 1e9 for busy, _ in bins[30_000:]], abs=1e-6)
        return minute["values"], daemon.json("/summary", job="long", points=100)["values"]
    assert_same_everywhere(daemon, ask)
    assert total(daemon.follow("long")) == approx(sum(busy for busy, _ in bins) / 1e9)


def test_ids_are_never_reused(daemon):
    ids = []
    for end in daemon.kill, daemon.stop, daemon.kill, daemon.stop:
        daemon.connect(wire.hello(f"job {len(ids)}"))
        ids.append(wait_for(lambda: daemon.json("/jobs", job=f"job {len(ids)}")["jobs"])[0]["id"])
        end()
        daemon.start("--retain-days", 0)
    assert ids == sorted(set(ids))


def test_stored_jobs_are_found_beside_those_in_memory(daemon):
    for name, key in ("a", "first"), ("b", "second"), ("a", "third"):
        daemon.connect(wire.hello(name, key=key)).flush(wire.exited())
    daemon.restart()
    daemon.connect(wire.hello("c")).flush()
    # The older "a" comes into memory first, and must not hide the newer.
    for query, job_id in [({"key": "first"}, 1), ({"job": "a"}, 3), ({"job": 2}, 2), ({}, 4)]:
        assert daemon.json("/report", **query)["job"]["id"] == job_id
    assert [job["id"] for job in daemon.jobs()] == [4, 3, 2, 1]
    assert daemon.get("/report", job="d").status == 404


def test_events_on_disk_can_be_replaced_and_filled_in(daemon):
    opening = wire.hello(stream=b"s" * 16)
    rng = random.Random(2)
    expected = {number: number for number in range(0, 12_000, 2)}
    daemon.connect(opening).flush(*(wire.event(n, rss_kb=n) for n in expected))
    # A new daemon has only the digests of events in memory. The rounds leave late events
    # waiting in each way: through a kill, through a stop, and at the job's end.
    for end in daemon.kill, daemon.kill, daemon.stop, None:
        late = {rng.randrange(12_000): rng.randrange(10**6) for _ in range(300)}
        expected |= late
        daemon.connect(opening).flush(
            *(wire.event(n, rss_kb=rss) for n, rss in late.items()),
            b"" if end else wire.exited())
        (end or daemon.kill)()
        daemon.start()
    for _ in range(2):
        assert [(e["event"], e["rss_kb"]) for e in all_events(daemon)] == sorted(expected.items())
        process = daemon.only_process()
        assert process["events"]["count"] == len(expected)
        assert process["peak"]["rss_kb"] == max(expected.values())
        daemon.restart()


def test_old_events_of_a_running_job_can_be_read_and_replaced(daemon):
    client = daemon.connect(wire.hello())
    client.flush(*(wire.event(n, rss_kb=10**6 if n == 100 else n) for n in range(5000)))
    # Events leave memory after a commit that nobody asked for.
    client.send(wire.numbered(wire.mark("tick")))
    assert client.next_ack()[0] == 1
    client.flush(wire.event(100, rss_kb=1))
    assert daemon.json("/events/3000")["rss_kb"] == 3000
    assert daemon.json("/events/100")["rss_kb"] == 1
    process = daemon.only_process()
    assert (process["events"]["count"], process["peak"]["rss_kb"]) == (5000, 4999)


def test_thinning_keeps_count_peak_slope_and_jumps(unstarted):
    daemon = unstarted.start("--max-events", 2000)

    def events(numbers):
        return (wire.event(n, vmem_kb=10**7 if n == 617 else 3 * n,
                           rss_kb=2 * n + 5000 * (n >= 4321)) for n in numbers)
    opening = wire.hello(stream=b"s" * 16)
    daemon.connect(opening).flush(*events(range(10_000)))
    daemon.kill()
    daemon.start("--max-events", 2000)
    daemon.connect(opening).flush(*events(range(10_000, 20_000)), wire.exited())
    thinned = daemon.only_process(job=1)
    assert 0 < len(all_events(daemon)) < 3000 and daemon.json("/events")["thinned"]
    expected = answers(daemon, 1, event=19_999)

    daemon.restart()
    assert answers(daemon, 1, event=19_999) == expected
    daemon.connect(wire.hello()).flush(*events(range(20_000)), wire.exited())
    whole = daemon.only_process()
    assert (thinned["events"]["count"], whole["events"]["thinned"]) == (20_000, 0)
    assert thinned["peak"] == whole["peak"] and thinned["peak"]["vmem_kb"] == 10**7
    assert thinned["leak"]["rss_kb"] == approx(whole["leak"]["rss_kb"])
    assert thinned["jumps"][0] == whole["jumps"][0] and thinned["jumps"][0]["event"] == 4321


def test_folded_processes_keep_exact_region_totals(unstarted):
    daemon = unstarted.start("--max-job-processes", 4)
    root = wire.hello(key="k", stream=b"r" * 16)
    daemon.connect(root).flush()
    for index in range(1, 21):
        daemon.connect(wire.hello(key="k", pid=index, start_ticks=index), STEP).flush(
            wire.span(1, index * wire.MS), wire.event(30, rss_kb=index), wire.exited())
        if index == 10:
            assert daemon.counter("processes_folded") > 0
            daemon.kill()
            daemon.start("--max-job-processes", 4)
            daemon.connect(root).flush()
    daemon.connect(root).flush(wire.exited())

    expected = answers(daemon, 1, [20])
    daemon.restart()
    assert answers(daemon, 1, [20]) == expected
    step = daemon.regions()["step"]
    assert (step["count"], step["min_s"], step["max_s"]) == (20, 0.001, 0.02)
    assert step["total_s"] == approx(0.21, abs=1e-12)
    processes = daemon.json("/report")["processes"]
    assert len(processes) <= 4 and sum(p["events"]["count"] for p in processes) == 20
