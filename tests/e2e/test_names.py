"""Any bytes make a name, and the replies stay valid."""

import csv
import io

import pytest

from tests.e2e import wire


@pytest.mark.parametrize("sent, served", [
    (b'say "hi", \\ back', 'say "hi", \\ back'),
    (b"two\nlines\r\t\x01", "two\nlines\r\t\x01"),
    ("größe 粒子 🎲".encode(), "größe 粒子 🎲"),
    (b"bad \xff byte", "bad \ufffd byte"),
    (b"cut \xc3", "cut \ufffd"),
    (b"%s%n&a=/?#", "%s%n&a=/?#"),
], ids=["quotes", "controls", "unicode", "invalid", "cut", "format"])
def test_odd_names(daemon, sent, served):
    puppet = daemon.puppet(MILLIMON_JOB=sent.decode(errors="surrogateescape"))
    for command in "begin", "stat", "phase", "mark":
        puppet.call(command, sent)
    puppet.call("event", 1)
    puppet.flush()

    assert daemon.jobs()[0]["name"] == served
    process = daemon.only_process(job=served)
    assert (process["open_regions"][0]["stack"], process["phases"][0]["name"]) == ([served], served)
    assert served in daemon.regions()
    assert daemon.json("/usage")["marks"][0]["name"] == served
    assert daemon.json("/events/1")["stats"] == {served: 0}
    table = daemon.get("/events", encoding="csv").body.decode()
    header, row = csv.reader(io.StringIO(table, newline=""))
    assert len(header) == len(row) and header[-1].endswith(served)


@pytest.mark.parametrize("sent", [b"\0", b"\xc0\x80", b"\xed\xa0\x80", b"\xf4\x90\x80\x80"],
                         ids=["nul", "overlong", "surrogate", "past the last"])
def test_what_only_looks_like_utf8_is_replaced(daemon, sent):
    daemon.connect(wire.hello()).flush(
        wire.define(wire.Type.REGION, 1, b"<" + sent + b">"), wire.span(1, 1000))
    (name,) = daemon.regions()
    assert (name[0], set(name[1:-1]), name[-1]) == ("<", {"\ufffd"}, ">")


def test_names_past_the_length_limit_are_cut_but_stay_apart(daemon):
    puppet = daemon.puppet()
    for last in "ab":
        puppet.call("span", "n" * 3000 + last, 0)
    puppet.flush()
    assert [(name[:1000], len(name), region["count"])
            for name, region in daemon.regions().items()] == [("n" * 1000, 1024, 1)] * 2
