"""Numbered frames are applied once, and what is lost on the way is counted."""

import time

from tests.e2e import wire

OPENING = wire.hello(stream=b"s" * 16) + wire.define(wire.Type.REGION, 1, "step")
# Unlike an event, a span that is applied twice shows.
SPAN = wire.numbered(wire.span(1, wire.MS))


def test_frames_that_are_sent_again_are_applied_once(daemon):
    first = daemon.connect(OPENING, wire.resume(0, 0))
    assert first.flush(SPAN * 5) == 5
    first.close()
    assert daemon.connect(OPENING, wire.resume(2, 0)).flush(SPAN * 6) == 8
    assert daemon.regions()["step"]["count"] == 8
    assert (len(daemon.jobs()), daemon.counter("frames_dropped")) == (1, 0)


def test_a_gap_is_counted(daemon):
    client = daemon.connect(OPENING, wire.numbered(wire.event(0)), wire.resume(11, 8))
    assert client.flush(wire.numbered(wire.event(8))) == 12
    events = daemon.only_process()["events"]
    assert (events["count"], events["dropped"], events["last"]) == (2, 7, 8)
    assert (daemon.counter("frames_dropped"), daemon.counter("events_dropped")) == (10, 7)


def test_an_acknowledgement_comes_without_a_flush(daemon):
    assert daemon.connect(OPENING, SPAN * 3).next_ack() == (3, 0)


def test_frames_may_arrive_a_byte_at_a_time(daemon):
    client = daemon.connect()
    for byte in OPENING + SPAN:
        client.send(bytes([byte]))
        time.sleep(0.0005)  # makes it likely that the daemon reads each on its own
    assert client.flush() == 1
    assert daemon.regions()["step"]["count"] == 1


def test_many_clients_at_once_lose_nothing(daemon):
    clients = [daemon.connect(wire.hello(key="k"), wire.define(wire.Type.REGION, 1, "step"))
               for _ in range(100)]
    for client in clients:
        client.send(SPAN * 50)
    assert [client.flush() for client in clients] == [50] * 100
    assert daemon.regions()["step"]["count"] == 5000
