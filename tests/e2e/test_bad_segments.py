"""Shared memory is untrusted: whatever is in it, the daemon and its other clients carry on."""

import errno
import mmap
import os
import random
import struct

import pytest

from tests.e2e import wire
from tests.e2e.harness import wait_for

# From proto/shared/layout.h.
SEGMENT_BYTES = 11 << 20
DEFINITIONS, JOURNAL, ARENA = 64 << 10, 2 << 20, 10 << 20
BOARD_COUNT, DEFINITIONS_BYTES, JOURNAL_HEAD, BOARDS = 32, 36, 128, 192
BOARD_DEPTH, BOARD_GROUP_COUNT, BOARD_GROUPS = 24, 56, 576
BOARD_STACK, BOARD_CHECKPOINTS = 1600, 5696
GROUP = ARENA + (64 << 10)
# Where scribbles do most harm: offset and length.
LIVE_PARTS = [(8, 200), (DEFINITIONS, 24), (JOURNAL, 32), (ARENA, 64), (ARENA, 640),
              (ARENA + BOARD_STACK, 32), (ARENA + BOARD_CHECKPOINTS, 96), (GROUP, 192)]


@pytest.fixture(autouse=True)
def bystander(daemon):
    puppet = daemon.puppet(MILLIMON_JOB="bystander")
    puppet.call("span", "step", 0)
    puppet.flush()
    yield
    puppet.call("span", "step", 0)
    puppet.flush()
    assert daemon.regions(job="bystander")["step"]["count"] == 2


def hand_over(client, descriptor, index=0):
    client.send_segment(index, descriptor)
    os.close(descriptor)


def plausible_segment(sealed=True):
    """One board with region 1 finished once and open again, and event 1 in the journal."""
    descriptor = wire.memfd(SEGMENT_BYTES, sealed)
    memory = mmap.mmap(descriptor, SEGMENT_BYTES)
    definition, event = wire.define(wire.Type.REGION, 1, "step"), wire.numbered(wire.event(1))
    for offset, layout, *values in [
        (0, "4sI", wire.MAGIC, wire.VERSION), (BOARD_COUNT, "I", 1), (BOARDS, "I", ARENA // 64),
        (DEFINITIONS, f"{len(definition)}s", definition), (DEFINITIONS_BYTES, "I", len(definition)),
        (JOURNAL, f"{len(event)}s", event), (JOURNAL_HEAD, "Q", len(event)),
        (ARENA + BOARD_DEPTH, "I", 1), (ARENA + BOARD_STACK, "qI", wire.now_ms() * wire.MS, 1),
        (ARENA + BOARD_GROUP_COUNT, "I", 1), (ARENA + BOARD_GROUPS, "I", GROUP // 64),
        (GROUP + 64, "QQQqQ", 2, 1000, 1000, ~1000, 1000),
    ]:
        struct.pack_into("<" + layout, memory, offset, *values)
    return descriptor, memory


def attach(daemon, job):
    descriptor, memory = plausible_segment()
    client = daemon.connect(wire.hello(job, sources=[wire.Source.REGIONS]))
    hand_over(client, descriptor)
    client.flush()
    assert daemon.regions(job=job)["step"]["count"] == 1
    return client, memory


@pytest.mark.parametrize("make, index", [
    (lambda: plausible_segment(sealed=False)[0], 0),
    (lambda: wire.memfd(0), 0),
    (lambda: wire.memfd(4096), 0),
    (lambda: wire.memfd(2 << 30), 0),
    (lambda: wire.memfd(SEGMENT_BYTES), 0),
    (lambda: plausible_segment()[0], 16),
    (lambda: os.eventfd(0), 0),
], ids=["unsealed", "empty", "short", "huge", "no magic", "index", "not a memfd"])
def test_a_bad_segment_is_refused(daemon, make, index):
    client = daemon.connect(wire.hello("bad"))
    hand_over(client, make(), index)
    refusal = client.refusal()
    assert refusal.code == errno.EPROTO and refusal.cause
    assert daemon.counter("segments_refused") == 1


def test_a_segment_frame_without_a_descriptor_is_refused(daemon):
    assert daemon.connect(wire.hello("bad"), wire.segment(0)).refusal().code == errno.EPROTO


def test_a_board_outside_its_segment_is_counted(daemon):
    _, memory = attach(daemon, "bad")
    struct.pack_into("<I", memory, BOARDS + 4, SEGMENT_BYTES // 64 - 1)
    struct.pack_into("<I", memory, BOARD_COUNT, 2)
    assert wait_for(lambda: daemon.counter("boards_invalid"))


@pytest.mark.parametrize("seed", range(4))
def test_a_scribbled_segment_leaves_every_route_answering(daemon, seed):
    generator = random.Random(seed)
    for attempt in range(10):
        job = f"scribbled-{attempt}"
        client, memory = attach(daemon, job)
        try:
            for _ in range(3):
                for offset, length in generator.choices(LIVE_PARTS, k=8):
                    word = generator.choice([0, 1, 3, 2**31, 2**63 - 1, 2**63, 2**64 - 1,
                                             generator.getrandbits(64)])
                    struct.pack_into("<Q", memory, offset + generator.randrange(0, length, 8), word)
                client.flush()
            client.flush(wire.exited())
        except wire.Refused as refusal:
            assert refusal.code == errno.EPROTO
        for route in "/regions", "/threads", "/usage", "/report":
            assert daemon.json(route, job=job)
        values = daemon.json("/summary", job=job, format="uchar")["values"]
        assert all(value <= 200 or value == 255 for value in values)


def test_a_flush_that_finds_the_boards_broken_is_refused(daemon):
    client, memory = attach(daemon, "bad")
    # No scan reads a board's regions.
    struct.pack_into("<I", memory, ARENA + BOARD_GROUPS, SEGMENT_BYTES // 64 - 1)
    with pytest.raises(wire.Refused):
        client.flush()
    assert daemon.counter("boards_invalid") == 1
