"""Following a job while it runs: polling, long polling and /stream."""

from concurrent.futures import ThreadPoolExecutor

from pytest import approx

from tests.e2e import wire
from tests.e2e.harness import join_bins, server_sent, total, wait_for
from tests.e2e.wire import MS, Source


def test_two_pollers_and_a_stream_get_the_same_bins_once_each(daemon):
    program = daemon.spawn("particles", "--seconds", 1)
    (job,) = wait_for(daemon.jobs)

    def stream():
        with daemon.request("/stream", job=job["id"], since=job["start_ms"],
                            source="regions") as response:
            assert response.headers.get_content_type() == "text/event-stream"
            return [reply for reply in server_sent(response) if reply["values"]]

    with ThreadPoolExecutor(3) as pool:
        readers = [pool.submit(daemon.follow, job["id"], source="regions") for _ in range(2)]
        readers.append(pool.submit(stream))
        first, second, streamed = (join_bins(reader.result()) for reader in readers)
    assert program.wait() == 0
    assert first == second == streamed == join_bins(daemon.follow(job["id"]))
    assert len(first) >= 1000 and any(first.values())


def test_an_open_region_is_served_before_it_ends(daemon):
    puppet = daemon.puppet()
    puppet.call("begin", "forever")
    puppet.flush()

    def newest():
        return daemon.json("/summary", job="puppet", format="uchar")["values"][-50:]
    assert wait_for(lambda: newest() == [200] * 50)
    puppet.call("idle_begin")
    assert wait_for(lambda: newest() == [0] * 50)


def test_a_long_poll_returns_when_a_bin_arrives(daemon):
    start = wire.now_ms()
    client = daemon.connect(wire.hello("slow", start_ns=start * MS, sources=[Source.REGIONS]))
    client.flush()
    since = daemon.jobs()[0]["start_ms"]
    with ThreadPoolExecutor(1) as pool:
        poll = pool.submit(daemon.json, "/summary", job="slow", since=since, wait_ms=15000)
        wait_for(lambda: wire.now_ms() > start + 100)
        client.flush(wire.busy(start, [(MS, MS)]))
        reply = poll.result()
    assert reply["start_ms"] == since
    # On a stalled machine the daemon may rightly have given up on the source by then.
    assert reply["values"] == [0.001] or reply["now_ms"] >= since + 1900


def test_a_long_poll_that_times_out_is_empty(daemon):
    before = daemon.json("/summary")["now_ms"]
    reply = daemon.json("/summary", wait_ms=100)
    assert reply["values"] == []
    assert reply["now_ms"] >= before + 95


def test_a_silent_source_is_given_up_on_and_amends_history_later(daemon):
    start = wire.now_ms() - 5000
    client = daemon.connect(wire.hello("silent", start_ns=start * MS, sources=[Source.REGIONS]))
    client.flush()
    since = daemon.jobs()[0]["start_ms"]
    query = {"job": "silent", "since": since, "until": since + 10, "wait_ms": 10000}
    assert total([daemon.json("/summary", **query)]) == 0
    assert daemon.json("/summary", **query)["next_ms"] == since + 10

    client.flush(wire.busy(start, [(MS, MS)] * 10))
    reply = daemon.json("/summary", **query)
    assert (reply["values"], reply["late_s"]) == (approx([0.001] * 10), approx(0.010))


def test_a_stream_takes_the_parameters_of_summary(daemon):
    start = daemon.send_history("done", [(MS // 2, MS)] * 100)
    with daemon.request("/stream", job="done", since=start, format="uchar", bin_ms=10) as response:
        replies = list(server_sent(response))
    assert join_bins(replies) == {start + 10 * index: 100 for index in range(10)}
    assert replies[-1]["ended"]


def test_the_daemon_stops_cleanly_with_a_stream_open(daemon):
    puppet = daemon.puppet()
    puppet.call("begin", "work")
    puppet.flush()
    for _ in range(5):
        with daemon.request("/stream", job="puppet") as abandoned:
            assert not next(server_sent(abandoned))["ended"]
    with daemon.request("/stream", job="puppet") as response:
        assert not next(server_sent(response))["ended"]
        daemon.stop()


def test_a_stream_with_points_sends_no_time_twice(daemon):
    daemon.spawn("particles", "--seconds", 1)
    wait_for(daemon.jobs)
    with daemon.request("/stream", job="particles", points=7) as response:
        replies = [reply for reply in server_sent(response) if reply["values"]]
    assert len(replies) > 1 and join_bins(replies)
