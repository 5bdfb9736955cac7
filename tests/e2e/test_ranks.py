"""What the daemon concludes about a whole job: imbalance between ranks, and the memory limit."""

from pytest import approx

from tests.e2e import wire


def send_rank(daemon, rank, pid, busy_ms):
    start_ms = wire.now_ms() - 1000
    daemon.connect(wire.hello(key="k", rank=rank, pid=pid, start_ns=start_ms * wire.MS)).flush(
        wire.define(wire.Type.REGION, 1, "solve"), wire.span(1, busy_ms * wire.MS),
        wire.busy(start_ms, [(busy_ms * wire.MS, wire.SECOND)], 1000))


def test_the_slowest_rank_is_named_and_a_ranks_processes_add_up(daemon):
    send_rank(daemon, 0, 10, 100)
    assert daemon.json("/report")["imbalance"] is None
    send_rank(daemon, 1, 11, 350)
    send_rank(daemon, 2, 12, 150)
    send_rank(daemon, 2, 13, 300)
    daemon.restart()
    report = daemon.json("/report")
    assert report["busy_s"] == approx(0.9)
    assert report["imbalance"] == {"ranks": 3, "least_s": 0.1, "mean_s": 0.3, "most_s": 0.45,
                                   "uneven": True, "may_spin": False,
                                   "ratio": 1.5, "slowest": {"pid": 13, "rank": 2}}
    assert daemon.json("/regions")["imbalance"] == report["imbalance"]
    region = daemon.regions()["solve"]
    assert (region["most"]["rank"], region["imbalance"]) == (1, approx(350 / 225))


def test_a_leak_by_event_gives_the_time_to_the_limit(daemon):
    client = daemon.connect(wire.hello())
    assert client.flush() == 0
    assert set(daemon.json("/report")["cgroup"].values()) == {None}
    start_ns = (wire.now_ms() - 10000) * wire.MS
    client.flush(wire.cgroup(9000, 4000, 0), *(
        wire.event(n, time_ns=start_ns + n * 100 * wire.MS, rss_kb=5 * n) for n in range(100)))
    assert daemon.json("/report")["cgroup"] == {
        "limit_kb": 9000, "used_kb": 4000, "oom_kills": 0, "limit_in_s": approx(100)}
    client.flush(wire.cgroup(9000, 10, 1), wire.exited(-1, 9))
    cgroup = daemon.json("/report")["cgroup"]
    assert (cgroup["oom_kills"], cgroup["limit_in_s"]) == (1, None)


def test_without_events_only_a_clear_rise_in_the_samples_counts(daemon):
    start_ns = (wire.now_ms() - 40000) * wire.MS
    for name, rss_kb in ("rising", lambda s: 20 * s), ("noisy", lambda s: 500 + s % 2 * 90):
        daemon.connect(wire.hello(name, start_ns=start_ns)).flush(
            wire.cgroup(3000, 1000),
            *(wire.usage(start_ns + s * wire.SECOND, rss_kb=rss_kb(s)) for s in range(40)))
    assert daemon.json("/report", job="rising")["cgroup"]["limit_in_s"] == approx(100)
    assert daemon.json("/report", job="noisy")["cgroup"]["limit_in_s"] is None
