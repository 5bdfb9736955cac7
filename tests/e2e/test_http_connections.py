"""Connections that stay, wait, hang up or are too many, and replies that are too large."""

import contextlib
import http.client
import os
import resource
import socket
import struct
import time
from pathlib import Path

from tests.e2e import wire
from tests.e2e.harness import TIMEOUT_S, parse_json, server_sent, wait_for
from tests.e2e.sockets import UID_A, ask, connect_tcp, connect_unix, share

LONG_POLL = "/summary?wait_ms=600000"


def descriptors(daemon):
    return [int(name) for name in os.listdir(f"/proc/{daemon.process.pid}/fd")]


def loop_cpu_s(daemon):
    return int(Path(f"/proc/{daemon.process.pid}/schedstat").read_text().split()[0]) / 1e9


def test_one_connection_serves_every_kind_of_reply(daemon):
    daemon.send_history("past", [(1, wire.MS)] * 10)
    with connect_tcp(daemon) as connection:
        first = connection.sock
        for path, status in [("/jobs", 200), ("/absent", 404), ("/summary?wait_ms=5", 200),
                             ("/stream?job=past", 200), ("/report", 200)]:
            for method in "HEAD", "GET":
                assert ask(connection, path, method).status == status
        assert connection.sock is first


def test_a_wait_that_finds_nothing_takes_its_time(daemon):
    before = time.monotonic()
    assert daemon.json("/summary", wait_ms=130)["values"] == []
    assert time.monotonic() - before >= 0.13


def test_a_stream_resumes_after_its_last_id(daemon):
    start_ms = daemon.send_history("past", [(1, wire.MS)] * 10)
    reply = daemon.get("/stream", job="past", since=start_ms, until=start_ms + 4)
    assert reply.body.startswith(b"id: %d\n" % (start_ms + 4))
    with daemon.request("/stream", job="past", since=start_ms,
                        headers={"Last-Event-ID": str(start_ms + 4)}) as response:
        (rest,) = server_sent(response)
    assert (rest["start_ms"], len(rest["values"]), rest["ended"]) == (start_ms + 4, 6, True)
    assert daemon.get("/stream", headers={"Last-Event-ID": "x"}).status == 400


def test_a_stream_stays_with_its_job(daemon):
    first = daemon.connect(wire.hello("twin"))
    first.flush()
    with daemon.request("/stream", job="twin", wait_ms=10) as response:
        daemon.connect(wire.hello("twin")).flush()
        first.flush(wire.exited())
        assert list(server_sent(response))[-1]["ended"]


def test_connections_past_the_limit_are_refused_at_once(unstarted):
    daemon = unstarted.start("--max-http-connections", 4)
    with contextlib.ExitStack() as held:
        for _ in range(4):
            assert ask(held.enter_context(connect_tcp(daemon)), "/healthz").status == 200
        for _ in range(40):
            reply = daemon.get("/healthz")
            assert reply.status == 503 and "connections" in parse_json(reply.body)["error"]
        with connect_unix(daemon) as connection:
            status = parse_json(ask(connection, "/status").body)
        assert status["counters"]["http_connections_refused"] == 40
    wait_for(lambda: daemon.get("/healthz").status == 200)


def test_one_user_gets_a_quarter_of_the_unix_socket(unstarted):
    daemon = unstarted.start("--max-http-connections", 8)
    with contextlib.ExitStack() as held:
        connections = [held.enter_context(connect_unix(daemon)) for _ in range(2)]
        with connect_unix(daemon) as third:
            assert ask(third, "/healthz").status == 503
        assert [ask(each, "/healthz").status for each in connections] == [200, 200]
        assert daemon.get("/healthz").status == 200
        share(daemon)
        with connect_unix(daemon, UID_A) as other:
            assert ask(other, "/healthz").status == 200


def test_a_waiting_client_that_hangs_up_frees_its_place(unstarted):
    daemon = unstarted.start("--max-http-connections", 1)
    for path in LONG_POLL, "/stream?wait_ms=600000":
        before = len(descriptors(daemon))
        with connect_tcp(daemon) as connection:
            connection.request("GET", path)
            assert daemon.get("/healthz").status == 503
        wait_for(lambda: len(descriptors(daemon)) <= before)
    assert daemon.get("/healthz").status == 200


def test_a_reset_ends_a_request_at_any_stage(daemon):
    daemon.json("/jobs")
    before = len(descriptors(daemon))
    for path in [LONG_POLL, "/stream", "/stream?wait_ms=1", "/jobs", "/benchmarks"] * 60:
        for lets_it_begin in False, True:
            with connect_tcp(daemon) as connection:
                connection.request("GET", path)
                if lets_it_begin:
                    daemon.get("/healthz")
                connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER,
                                           struct.pack("ii", 1, 0))
    wait_for(lambda: len(descriptors(daemon)) <= before)


def test_stopping_ends_those_who_wait(daemon):
    with contextlib.ExitStack() as held:
        for connect in connect_tcp, connect_unix:
            for path in LONG_POLL, "/stream":
                held.enter_context(connect(daemon)).request("GET", path)
            held.enter_context(connect(daemon)).send(b"GET /half HTTP/1.1\r\nHo")
        daemon.json("/summary", wait_ms=50)
        daemon.stop()


def test_running_out_of_descriptors_neither_spins_nor_stalls(daemon):
    with connect_tcp(daemon) as first:
        assert ask(first, "/healthz").status == 200
        limits = resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE)
        resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE,
                         (max(descriptors(daemon)) + 1, limits[1]))
        with contextlib.ExitStack() as held:
            connections = [held.enter_context(connect_tcp(daemon)) for _ in range(20)]
            assert connections[-1].sock.recv(100).startswith(b"HTTP/1.1 503")
            before_s = loop_cpu_s(daemon)
            assert ask(first, "/summary?wait_ms=500").status == 200
            assert loop_cpu_s(daemon) - before_s < 0.1
        resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, limits)
    assert daemon.counter("http_connections_refused") > 0


def test_a_reply_past_the_limit_is_refused_and_counted(unstarted):
    daemon = unstarted.start("--max-reply-mb", 1)
    daemon.connect(wire.hello()).flush(*(wire.event(n, rss_kb=n) for n in range(20000)))
    for query in {"limit": 20000}, {"limit": 10000}, {"points": 20000}:
        reply = daemon.get("/events", **query)
        assert reply.status == 400 and "limit=" in parse_json(reply.body)["error"]
    assert daemon.counter("http_replies_refused") == 3
    assert len(daemon.json("/events", limit=5000)["events"]) == 5000


def test_a_client_that_reads_nothing_holds_up_nobody(daemon):
    daemon.connect(wire.hello()).flush(*(wire.event(n) for n in range(20000)))
    with connect_unix(daemon) as stalled:
        stalled.request("GET", "/events?limit=20000")
        with stalled.getresponse() as response:
            before_s = loop_cpu_s(daemon)
            daemon.json("/summary", since=10**15, wait_ms=500)
            assert loop_cpu_s(daemon) - before_s < 0.2
            assert len(parse_json(response.read())["events"]) == 20000


def test_odd_requests_cost_others_nothing(daemon):
    get = b"GET /jobs HTTP/1.1\r\nHost: localhost\r\n"
    last = get + b"Connection: close\r\n\r\n"
    cases = [
        ((get + b"\r\n") * 20 + last, 21),
        (get + b"Content-Length: 3\r\n\r\nabc" + last, 2),
        (b"GET /jobs HTTP/1.0\r\n\r\n", 1),
        (b"GET  HTTP/1.0\r\n\r\n", 0),
        (b"GET /jobs HTTP/9.9\r\n\r\n", 0),
        (b"GET /jobs?" + b"a&" * 5000 + b" HTTP/1.0\r\n\r\n", 0),
        (get + b"Cookie: " + b"a=1; " * 2000 + b"\r\n\r\n", 0),
        (get + b"Long: " + b"x" * 40000, 0),
    ]
    for text, answered in cases:
        with connect_tcp(daemon) as connection:
            connection.send(text)
            received = b""
            with contextlib.suppress(ConnectionResetError):
                while piece := connection.sock.recv(65536):
                    received += piece
        assert received.count(b" 200 OK") == answered, text[:50]


def test_stopping_while_the_store_is_asked(daemon):
    with contextlib.ExitStack() as held:
        connections = [held.enter_context(connect_tcp(daemon)) for _ in range(50)]
        for connection in connections:
            connection.send(b"GET /jobs HTTP/1.1\r\nHost: localhost\r\n\r\n" * 100)
        assert connections[-1].sock.recv(1)
        daemon.stop()


def test_pipelined_requests_each_get_their_own_reply(daemon):
    origin = "https://example.org"
    daemon.restart("--cors-origin", origin)
    daemon.send_history("job", [(wire.MS, wire.MS)] * 3)
    headers = ["", "", "Accept: application/octet-stream\r\n", "", f"Origin: {origin}\r\n", ""] * 50
    with socket.create_connection(("127.0.0.1", daemon.port), TIMEOUT_S) as connection:
        connection.sendall("".join(f"GET /summary?job=job HTTP/1.1\r\nHost: localhost\r\n{each}\r\n"
                                   for each in headers).encode())
        replies = connection.makefile("rb")
        for asked in headers:
            assert b" 200 " in replies.readline()
            fields = http.client.parse_headers(replies)
            body = replies.read(int(fields["Content-Length"]))
            values = struct.unpack("<3d", body) if "Accept" in asked else parse_json(body)["values"]
            assert list(values) == [0.001] * 3
            assert ("Access-Control-Allow-Origin" in fields) == ("Origin" in asked)
