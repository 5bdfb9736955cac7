"""Charm++'s live summary requests get the bins of /summary, each once."""

import contextlib
import itertools
import socket
import struct

import pytest
from pytest import approx

from tests.e2e import wire
from tests.e2e.harness import TIMEOUT_S, wait_for
from tests.e2e.history import refusal
from tests.e2e.test_http_access import token_flags
from tests.e2e.wire import MS

INFO, DOUBLES = b"ccs_getinfo", b"CkPerfSummaryCcsClientCB"
UCHARS = DOUBLES + b" uchar"
# Two threads, then a gap with none, then three.
BINS = [(n * 9973, 2 * MS) for n in range(200)] + [(0, 0)] * 50 + [(3 * MS, 3 * MS)] * 10


def request(handler, payload=b"", processor=0):
    return struct.pack(">ii32s", len(payload), processor, handler) + payload


def read_all(connection):
    with contextlib.suppress(ConnectionResetError):
        return b"".join(iter(lambda: connection.recv(65536), b""))
    return b""


def payload_of(reply):
    assert reply[:4] == struct.pack(">I", len(reply) - 4)
    return reply[4:]


class Port:
    def __init__(self, daemon):
        words, _, port = daemon.process.read_line().rpartition(":")
        assert words == "CCS on 127.0.0.1"
        self.address = "127.0.0.1", int(port)

    def connect(self):
        connection = socket.create_connection(self.address, TIMEOUT_S)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return connection

    def exchange(self, data):
        with self.connect() as connection:
            connection.sendall(data)
            connection.shutdown(socket.SHUT_WR)
            return read_all(connection)

    def ask(self, handler):
        return payload_of(self.exchange(request(handler)))

    def drain(self, handler):
        """The bins that are new, which may be none."""
        data = self.ask(handler)
        values = list(data) if handler == UCHARS else [v for v, in struct.iter_unpack("d", data)]
        return [] if values == [255 if handler == UCHARS else -13.37] else values


@pytest.fixture
def daemon(unstarted):
    return unstarted.start("--ccs", "127.0.0.1:0")


@pytest.fixture
def port(daemon):
    return Port(daemon)


def test_before_any_job_the_replies_are_the_empty_ones(port):
    assert port.ask(INFO) == struct.pack(">ii", 1, 1)
    assert port.ask(DOUBLES) == struct.pack("d", -13.37)
    assert port.ask(UCHARS) == b"\xff"


@pytest.mark.parametrize("handler, format", [(DOUBLES, "double"), (UCHARS, "uchar")])
def test_the_values_are_those_of_summary(daemon, port, handler, format):
    start_ms = daemon.send_history("job", BINS)
    values = port.drain(handler)
    served = daemon.json("/summary", since=start_ms, until=start_ms + len(values), format=format)
    assert len(values) > len(BINS) and served["bin_ms"] == 1
    assert values == approx([0 if value == 255 else value for value in served["values"]])
    expected = [busy / 1e9 if handler == DOUBLES else busy * 200 // (alive or 1)
                for busy, alive in BINS]
    assert values[:len(BINS)] == approx(expected)
    assert not any(wait_for(lambda: port.drain(handler)))


def test_polling_a_live_job_gets_each_bin_once_whichever_handler_asks(daemon, port):
    start_ms = wire.now_ms()
    daemon.connect(wire.hello(start_ns=start_ms * MS)).flush(
        wire.busy(start_ms, [(n % 200 * 15_000, 3 * MS) for n in range(400)]))
    handlers, seen = itertools.cycle([(DOUBLES, 200 / 0.003), (UCHARS, 1)]), []

    def has_all():
        handler, scale = next(handlers)
        seen.extend(round(value * scale) for value in port.drain(handler))
        return len(seen) >= 400

    wait_for(has_all)
    assert seen[:400] == [*range(200)] * 2
    wait_for(lambda: port.ask(DOUBLES) and port.ask(UCHARS) == b"\xff")


def test_each_live_thread_is_a_processor(daemon, port):
    client = daemon.connect(wire.hello(start_ns=0))

    def info():
        client.flush(wire.busy(wire.now_ms() - 100, [(MS, 3 * MS)]))
        return port.ask(INFO)

    wait_for(lambda: info() == struct.pack(">ii", 1, 3))


def test_only_the_last_minute_is_served_and_never_a_wider_bin(daemon, port):
    daemon.send_history("long", [(500 * MS, 1000 * MS)] * 600, bin_ms=1000)
    values = port.drain(DOUBLES)
    assert 40_000 < len(values) <= 60_000 and set(values) == {0.0005, 0}


def test_a_request_may_arrive_byte_by_byte_with_a_payload(daemon, port):
    with port.connect() as connection:
        for byte in request(INFO, b"abc", processor=7):
            connection.sendall(bytes([byte]))
            daemon.get("/healthz")
        assert payload_of(read_all(connection)) == struct.pack(">ii", 1, 1)
    assert payload_of(port.exchange(request(UCHARS, bytes(4096)))) == b"\xff"
    assert daemon.counter("ccs_requests_refused") == 0


def test_a_bad_request_is_counted_and_drains_nothing(daemon, port):
    daemon.send_history("job", BINS)
    unanswered = [request(DOUBLES)[:39], request(DOUBLES, b"abc")[:-1],
                  request(DOUBLES, bytes(4097))[:40], b"\xff" * 40, b"GET / HTTP/1.1\r\n\r\n"]
    for data in unanswered:
        assert port.exchange(data) == b""
    unknown = [b"", b"x" * 32, DOUBLES + b" ", UCHARS + b"xx"]
    for handler in unknown:
        assert port.ask(handler) == b""
    assert daemon.counter("ccs_requests_refused") == len(unanswered) + len(unknown)
    assert port.drain(DOUBLES)[:2] == approx([0, 9973e-9])


def test_connections_are_bounded_in_number_and_time(daemon, port):
    with contextlib.ExitStack() as stack:
        with daemon.process.paused():
            *silent, surplus = [stack.enter_context(port.connect()) for _ in range(33)]
            surplus.sendall(request(INFO))
        assert read_all(surplus) == b""
        assert [read_all(connection) for connection in silent] == [b""] * 32
        assert daemon.counter("ccs_requests_refused") == 33
        stack.enter_context(port.connect())
        assert port.ask(UCHARS) == b"\xff"
        daemon.stop()


@pytest.mark.parametrize("address, status, cause", [
    ("0.0.0.0:0", 1, "loopback"), ("[::]:0", 1, "loopback"), ("6456", 2, "--ccs takes HOST:PORT")])
def test_only_loopback_is_accepted_even_with_a_token(unstarted, address, status, cause):
    flags = token_flags(unstarted)
    assert cause in refusal(unstarted, *flags, status=status, MILLIMON_CCS=address)


def test_a_token_does_not_guard_it_and_the_daemon_says_so(unstarted):
    daemon = unstarted.start(*token_flags(unstarted), "--ccs", "127.0.0.1:0")
    port = Port(daemon)
    assert port.ask(UCHARS) == b"\xff"
    assert "the token does not guard CCS" in daemon.process.errors()
    assert "--ccs chooses" in refusal(
        daemon, "--ccs", "%s:%d" % port.address, "--state-dir", daemon.folder / "other")
