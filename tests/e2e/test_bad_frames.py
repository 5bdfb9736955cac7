"""A bad client gets a clear error, and costs the others nothing."""

import errno
import random
import struct

import pytest

from tests.e2e import wire
from tests.e2e.harness import wait_for
from tests.e2e.wire import MS, Type


@pytest.fixture(autouse=True)
def bystander(daemon):
    client = daemon.connect(wire.hello("bystander"))
    client.flush(wire.event(1))
    yield
    client.flush(wire.event(2))
    assert daemon.only_process(job="bystander")["events"]["count"] == 2


MALFORMED = {
    "size below a header": lambda: wire.HEADER.pack(4, Type.MARK, 0),
    "short body": lambda: wire.frame(Type.EVENT, b"\0" * 4),
    "second hello": wire.hello,
    "event without a time": lambda: wire.frame(Type.EVENT, struct.pack("<QQq", 2, 0b10, 0)),
    "event with too few values": lambda: wire.frame(Type.EVENT, struct.pack("<QQq", 2, 0b11, 0)),
    "negative memory": lambda: wire.event(2, rss_kb=-5),
    "negative usage": lambda: wire.usage(user_ns=-5),
    "long name": lambda: wire.mark("n" * 1025),
    "more self time than duration": lambda: wire.span(0, 1, self_ns=2),
    "more events than frames": lambda: wire.resume(1, 2),
    "exit code": lambda: wire.exited(256),
    "region index": lambda: wire.define(Type.REGION, 4096, "r"),
    "stat index": lambda: wire.define(Type.STAT, 32, "s"),
    "thread index": lambda: wire.busy(wire.now_ms(), [(0, MS)], thread=4096),
    "source": lambda: wire.busy(wire.now_ms(), [(0, MS)], source=2),
    "bins of no width": lambda: wire.busy(wire.now_ms(), [(0, 0)], bin_ms=0),
    "busier than alive": lambda: wire.busy(wire.now_ms(), [(MS, MS - 1)]),
    "thread alive beyond its bin": lambda: wire.busy(wire.now_ms(), [(0, MS + 1)], thread=0),
    "bins in the future": lambda: wire.busy(wire.now_ms() + 600_000, [(0, MS)]),
    "bins at the end of time": lambda: wire.busy(2**63 - 1, [(0, MS)]),
    "bins over an hour": lambda: wire.busy(wire.now_ms() - 3_600_001, [(0, 0)], bin_ms=3_600_001),
}


@pytest.mark.parametrize("case", MALFORMED)
def test_a_malformed_frame_is_refused_and_what_came_before_is_kept(daemon, case):
    client = daemon.connect(wire.hello("bad"), wire.event(1), MALFORMED[case](), wire.event(3))
    refusal = client.refusal()
    assert refusal.code == errno.EPROTO and refusal.cause
    with pytest.raises(EOFError):
        client.next_ack()
    assert daemon.counter("frames_malformed") == 1
    assert daemon.only_process(job="bad")["events"]["last"] == 1


@pytest.mark.parametrize("bad", [{2: "cpu_ns"}, {300: "rss_kb", 290: "swap_kb"},
                                 {40: "cpu_ns", 41: "swap_kb"}], ids=str)
def test_a_long_run_of_events_is_kept_up_to_its_first_bad_one(daemon, bad):
    def event(number):
        values = {"cpu_ns": number, "rss_kb": 4 * number, "swap_kb": 0}
        if number in bad:
            values[bad[number]] = -1
        return wire.event(number, {0: -number}, **values)

    client = daemon.connect(wire.hello("bad"), wire.define(Type.STAT, 0, "debt"),
                            *map(event, range(400)))
    assert "negative" in client.refusal().cause
    rows = daemon.json("/events", job="bad")["events"]
    assert [(row["rss_kb"], row["stats"]) for row in rows] == [
        (4 * number, {"debt": -number}) for number in range(min(bad))]


@pytest.mark.parametrize("opening, code, counter", [
    (wire.hello(magic=b"NOPE"), errno.EPROTO, "frames_malformed"),
    (wire.event(1), errno.EPROTO, "frames_malformed"),
    (wire.hello(version=2), errno.EPROTONOSUPPORT, "versions_refused"),
    (wire.frame(Type.HELLO, b"MMON\2\0\0\0"), errno.EPROTONOSUPPORT, "versions_refused"),
    (wire.HEADER.pack(wire.MAX_FRAME_BYTES + 1, Type.HELLO, 0), errno.EMSGSIZE, "frames_oversized"),
], ids=["magic", "no hello", "newer", "newer and shorter", "too large"])
def test_a_bad_opening_makes_no_job(daemon, opening, code, counter):
    refusal = daemon.connect(opening).refusal()
    assert refusal.code == code and refusal.cause
    assert (daemon.counter(counter), len(daemon.jobs())) == (1, 1)


@pytest.mark.parametrize("kept_bytes", [3, 8, 20])
def test_a_cut_frame_is_dropped_and_counted(daemon, kept_bytes):
    daemon.connect(wire.hello("cut"), wire.event(1), wire.event(2)[:kept_bytes]).close()
    wait_for(lambda: daemon.counter("frames_cut") == 1)
    assert daemon.only_process(job="cut")["events"]["last"] == 1


def test_an_unknown_type_is_skipped_even_at_the_largest_size(daemon):
    unknown = wire.frame(999, bytes(wire.MAX_FRAME_BYTES - wire.HEADER.size))
    client = daemon.connect(wire.hello("newer"))
    assert client.flush(wire.numbered(unknown), wire.numbered(wire.event(1))) == 2
    assert daemon.counter("frames_unknown") == 1
    assert daemon.only_process(job="newer")["events"]["last"] == 1


@pytest.mark.parametrize("seed", range(3))
def test_corrupted_frames_leave_every_route_answering(daemon, seed):
    generator = random.Random(seed)
    extremes = [struct.pack("<q", value) for value in (-2**63, -1, 0, 2**63 - 1)]
    for _ in range(100):
        frames = [
            wire.hello("fuzzed", key="k"), wire.define(Type.REGION, 1, "r"), wire.span(1, MS),
            wire.define(Type.STAT, 0, "s"), wire.event(30, {0: 1}, cpu_ns=1, wall_ns=1, rss_kb=1),
            wire.usage(rss_kb=1, user_ns=1, system_ns=1), wire.phase(1, "p", cpu_ns=1),
            wire.mark("m"), wire.busy(wire.now_ms(), [(1, MS)] * 2), wire.resume(5, 2),
            wire.exited()]
        for index in generator.sample(range(len(frames)), 2):
            at = 8 * generator.randrange(1, len(frames[index]) // 8)
            word = generator.choice([*extremes, generator.randbytes(8)])
            frames[index] = frames[index][:at] + word + frames[index][at + 8:]
        daemon.connect(*frames).close()
    daemon.connect(wire.hello("last")).flush()
    for job in daemon.jobs():
        for route in "/summary", "/regions", "/threads", "/usage", "/report":
            assert daemon.json(route, job=job["id"])
