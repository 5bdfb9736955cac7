"""/memo, from MEMO frames."""

import errno
import math
import struct

from tests.e2e import wire
from tests.e2e.test_history import assert_same_everywhere
from tests.e2e.wire import memo

FLOAT, DOUBLE, INT, INT64 = range(4)


def bits(layout, value):
    return int.from_bytes(struct.pack("<" + layout, value), "little")


def listed(daemon, **query):
    return [(f["name"], f["pid"], f["calls"]) for f in daemon.json("/memo", **query)["functions"]]


def test_a_report_is_served_with_its_values_decoded(daemon):
    client = daemon.connect(wire.hello(pid=7))
    client.flush()
    assert daemon.json("/memo") == {"functions": []}
    row = 70, 2, bits("f", 0.1), bits("i", -1), bits("d", 0.1 + 0.2), bits("q", -2**63), \
        bits("d", math.nan)
    client.flush(memo("f", signature="f(...)", final=True, inputs=[FLOAT, INT], calls=100, hits=80,
                      outputs=[DOUBLE, INT64, DOUBLE], error=math.inf, rows=[row]), memo("g", 1))
    used, unused = daemon.json("/memo")["functions"]
    assert used == {
        "name": "f", "signature": "f(...)", "pid": 7, "rank": None, "final": True,
        "input_types": ["float", "int"], "output_types": ["double", "int64", "double"],
        "options": {"sampling": "off", "one_in": 1, "period_calls": 0, "cull_percent": 0,
                    "approximation_bits": 0, "max_distinct": 65536},
        "calls": 100, "sampled": 100, "distinct": 20, "untracked": 0, "hits": 80, "hit_rate": 0.8,
        "caches": [{"entries": entries, "hits": hits, "hit_rate": hits / 100}
                   for entries, hits in [(256, 20), (4096, 40), (65536, 80)]],
        "inconsistent": {"calls": 0, "inputs": 0, "max_error": None, "max_relative_error": None},
        "top": [{"key": "000000003dcccccd#00000000ffffffff", "inputs": [0.1, -1],
                 "outputs": [0.1 + 0.2, -2**63, None], "calls": 70, "inconsistent_calls": 2}]}
    assert (unused["signature"], unused["hit_rate"], unused["top"]) == (None, None, [])


def test_the_newest_report_of_each_process_is_kept_everywhere(daemon):
    first, second = (daemon.connect(wire.hello("job", key="k", pid=pid)) for pid in (7, 8))
    first.flush(memo("f", calls=1), memo("g", 1, calls=2, inputs=[INT], rows=[(2, 0, 5)]))
    second.flush(memo("f", calls=3))
    first.flush(memo("f", calls=9), wire.exited())
    second.flush(wire.exited())
    assert listed(daemon) == [("f", 7, 9), ("f", 8, 3), ("g", 7, 2)]
    assert listed(daemon, job="job", pid=8) == [("f", 8, 3)]
    assert_same_everywhere(
        daemon, lambda: [daemon.json("/memo", job="job", **query) for query in ({}, {"pid": 8})])


def test_past_the_limit_only_known_functions_are_updated(daemon):
    daemon.connect(wire.hello(pid=7)).flush(
        *(memo("f", index) for index in range(1030)), memo("f", 5, calls=1))
    functions = listed(daemon)
    assert (len(functions), functions[0], daemon.counter("memos_refused")) == (1024, ("f", 7, 1), 6)


def test_a_report_counts_against_the_users_names_once(unstarted):
    daemon = unstarted.start("--max-names-per-user", 3)
    daemon.connect(wire.hello(pid=7)).flush(memo("f"), memo("f", calls=1), memo("g", 1))
    assert (listed(daemon), daemon.counter("memos_refused")) == ([("f", 7, 1)], 1)


def test_a_malformed_report_is_refused(daemon):
    for cause, frame in [
        ("16 inputs", memo("f", inputs=[INT] * 17)), ("32 rows", memo("f", rows=[(1, 0)] * 33)),
        ("unknown type", memo("f", outputs=[4])), ("option", memo("f", sampling=3)),
        ("more hits", memo("f", hits=1)), ("not a number", memo("f", error=math.nan)),
        ("fewer rows", memo("f", inputs=[INT], rows=[(1, 0)])), ("1024", memo("f" * 1025)),
        ("a NUL", wire.frame(wire.Type.MEMO, memo("f")[8:-1])),
    ]:
        refusal = daemon.connect(wire.hello(), frame).refusal()
        assert refusal.code == errno.EPROTO and cause in refusal.cause
        assert listed(daemon) == []
