"""What all routes share: methods, errors and the daemon's own status."""

import time

import pytest

from tests.e2e import wire
from tests.e2e.harness import parse_json

JOB_ROUTES = ["/summary", "/stream", "/events", "/events/1", "/regions", "/threads", "/usage",
              "/report", "/memo"]


@pytest.fixture
def with_job(daemon):
    daemon.connect(wire.hello("job")).flush(wire.event(1), wire.exited())
    return daemon


def error(reply, status):
    assert (reply.status, reply.headers.get_content_type()) == (status, "application/json")
    return parse_json(reply.body)["error"]


def test_health_and_status(daemon):
    assert daemon.get("/healthz").status == 200
    status = daemon.json("/status")
    assert status["version"] and status["limits"]
    for name in ("frames_malformed", "frames_cut", "frames_unknown", "frames_dropped",
                 "events_dropped", "versions_refused", "segments_refused", "boards_invalid"):
        assert status["counters"][name] == 0


def test_an_unknown_parameter_is_named(with_job):
    for route in [*JOB_ROUTES, "/jobs", "/status"]:
        assert "colour" in error(with_job.get(route, colour="red"), 400), route


@pytest.mark.parametrize("route, queries", [
    ("/summary", ["format=float", "format=", "format", "format=double%00", "format=%ff",
                  "encoding=xml", "source=gpu", "since=soon", "since=1.5", "until=1e3",
                  "since=99999999999999999999", "bin_ms=0", "bin_ms=-1", "points=0", "wait_ms=-1",
                  "pid=me", "rank=x"]),
    ("/stream", ["format=float", "bin_ms=0"]),
    ("/events", ["from=-1", "to=x", "limit=-1", "points=0", "encoding=raw"]),
    ("/regions", ["cull=-1", "cull=101", "cull=nan"]),
    ("/profile", ["format=uchar", "limit=0", "limit=100001", "kind=disk", "thread=0"]),
    ("/report", ["leak_from=x", "format=xml"]),
])
def test_a_bad_value_is_named(with_job, route, queries):
    for query in queries:
        assert query.split("=")[0] in error(with_job.get(f"{route}?{query}"), 400), query


def test_an_error_says_what_is_accepted(daemon):
    message = error(daemon.get("/summary", format="float"), 400)
    assert "double" in message and "uchar" in message


def test_extreme_ranges_are_answered(with_job):
    extremes = [-2**63, -10**15, -1, 0, 10**15, 2**63 - 1]
    for since in extremes:
        for until in extremes:
            for extra in {}, {"job": "job"}, {"points": 1}, {"bin_ms": 10**15}:
                reply = with_job.get("/summary", since=since, until=until, **extra)
                assert reply.status in (200, 400) and parse_json(reply.body)


def test_what_does_not_exist_is_404(with_job):
    for route in JOB_ROUTES:
        for query in {"job": "absent"}, {"job": 999}, {"key": "absent"}, {"job": "job", "pid": 1}:
            assert error(with_job.get(route, **query), 404), (route, query)
    for path in "/absent", "/summary/1", "/%ff":
        assert error(with_job.get(path), 404), path


def test_only_get_and_head(with_job):
    for method in "POST", "PUT", "DELETE":
        reply = with_job.get("/summary", method=method)
        assert error(reply, 405) and "GET" in reply.headers["Allow"]
    head = with_job.get("/jobs", method="HEAD")
    assert (head.status, int(head.headers["Content-Length"])) == (
        200, len(with_job.get("/jobs").body))


def test_a_taken_port_is_a_clear_failure(daemon):
    second = daemon.spawn("millimond", "--listen", f"127.0.0.1:{daemon.port}", "--socket",
                          daemon.folder / "second.sock", "--state-dir", daemon.folder / "second")
    second.may_print_errors = True
    assert second.wait() == 1
    assert str(daemon.port) in second.errors()


def test_a_second_daemon_does_not_take_the_socket(daemon):
    second = daemon.spawn("millimond", "--listen", "127.0.0.1:0",
                          "--state-dir", daemon.folder / "second")
    second.may_print_errors = True
    assert second.wait() == 1
    daemon.connect(wire.hello()).flush()
    assert len(daemon.jobs()) == 1


def test_no_time_ago_is_now_and_not_the_epoch(daemon):
    daemon.connect(wire.hello()).flush()
    time.sleep(0.1)
    before_ms = daemon.json("/status")["now_ms"]
    assert daemon.json("/summary", since="-0")["start_ms"] >= before_ms - 1
