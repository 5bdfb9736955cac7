"""A daemon without a token keeps from other users what was recorded behind one."""

import re
import socket

import pytest

from tests.e2e import old_release, wire
from tests.e2e.benchmark_results import result
from tests.e2e.harness import parse_json, wait_for
from tests.e2e.history import Faults
from tests.e2e.sockets import UID_A, UID_B, acting_as, ask, connect_tcp, connect_unix, start_as
from tests.e2e.test_ccs import DOUBLES, INFO, Port
from tests.e2e.test_http_access import JOB_ROUTES, token_flags
from tests.e2e.test_users import connect_as

OWNER, OTHER, SERVICE = UID_A, UID_B, 61003
SHARED = {"Cache-Control": "max-age=1"}


def start_with_token(daemon, uid=OWNER, **options):
    flags = token_flags(daemon)
    flags[1].chmod(0o644)
    return start_as(daemon, uid, *flags, **options)


def record(daemon, name, uid=OWNER, ends=True, busy_ns=wire.MS):
    """A job that is busy for one bin, and a benchmark result."""
    connect_as(daemon, uid).publish(result(name))
    now_ms = wire.now_ms()
    opening = wire.hello(name, start_ns=now_ms * wire.MS, sources=[wire.Source.REGIONS])
    client = connect_as(daemon, uid, opening)
    client.flush(wire.busy(now_ms, [(busy_ns, wire.MS)]))
    if ends:
        client.flush(wire.exited(time_ns=(now_ms + 1) * wire.MS))
    return opening


def get(daemon, uid, path, connect=connect_tcp, **options):
    with connect(daemon, uid, **options) as connection:
        return ask(connection, path, headers=SHARED)


def names(daemon, uid, **options):
    """Of the jobs that the user sees, which must be those of their benchmark results too."""
    jobs, results = (parse_json(get(daemon, uid, "/" + key, **options).body)[key]
                     for key in ("jobs", "benchmarks"))
    assert [job["name"] for job in jobs] == [each["suite"] for each in results]
    return [job["name"] for job in jobs]


def summed_s(daemon, uid, query="points=1000"):
    return sum(filter(None, parse_json(get(daemon, uid, f"/summary?{query}").body)["values"]))


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_only_the_owner_sees_it_and_everyone_what_came_later(unstarted, end):
    daemon = start_with_token(unstarted)
    record(daemon, "secret")
    for later in ["open"], ["open too", "open"]:
        getattr(daemon, end)()
        record(daemon.start(), later[0])
        for connect in connect_tcp, connect_unix:
            for uid in OWNER, 0:
                assert names(daemon, uid, connect=connect) == [*later, "secret"]
            assert names(daemon, OTHER, connect=connect) == later
    for route in JOB_ROUTES:
        for query in "job=secret", "job=1":
            assert get(daemon, OWNER, f"{route}?{query}").status == 200
            assert get(daemon, OTHER, f"{route}?{query}").status == 404
        assert get(daemon, OTHER, f"{route}?job=open").status == 200


def test_a_history_that_never_had_a_token_is_open(unstarted):
    daemon = start_as(unstarted, OWNER)
    record(daemon, "open")
    daemon.restart()
    assert names(daemon, OTHER) == ["open"]
    wait_for(lambda: summed_s(daemon, OTHER) == 0.001)


def test_each_user_of_a_service_that_gave_up_its_token_keeps_their_own(unstarted):
    daemon = start_with_token(unstarted, SERVICE)
    record(daemon, "hers", UID_A)
    record(daemon, "his", UID_B)
    daemon.restart()
    assert [names(daemon, uid) for uid in (UID_A, UID_B)] == [["hers"], ["his"]]


def test_no_bin_of_the_sum_holds_guarded_time(unstarted):
    daemon = start_with_token(unstarted)
    record(daemon, "secret")
    daemon.restart()
    record(daemon, "open", busy_ns=1000)
    wait_for(lambda: summed_s(daemon, OWNER) == pytest.approx(0.001001))
    assert summed_s(daemon, OTHER, "since=0") == 1e-6
    for query in ("", "points=1", "points=7", "since=0&bin_ms=100", "since=0&bin_ms=1000",
                  "since=0&bin_ms=60000", "until=-50", "source=regions&since=-60000"):
        assert summed_s(daemon, OTHER, query) in (0, 1e-6), query


def test_a_guarded_job_that_goes_on_stays_out_of_sums_and_scrapes(unstarted):
    daemon = start_with_token(unstarted)
    opening = record(daemon, "secret", ends=False)
    daemon.restart("--ccs", "127.0.0.1:0")
    port = Port(daemon)

    def ccs(uid, handler):
        with acting_as(uid):
            return port.ask(handler)

    def scraped(uid):
        return set(re.findall('job_name="(.*?)"', get(daemon, uid, "/metrics").body.decode()))

    client = connect_as(daemon, OWNER, opening)
    client.flush(wire.busy(wire.now_ms(), [(wire.MS, wire.MS)]))
    record(daemon, "open", busy_ns=1000)
    wait_for(lambda: summed_s(daemon, OWNER) == pytest.approx(0.002001))
    assert summed_s(daemon, OTHER) == 1e-6
    assert ccs(OTHER, DOUBLES) == ccs(OTHER, INFO) == b"" and ccs(OWNER, INFO)

    client.flush(wire.exited())
    wait_for(lambda: ccs(OTHER, INFO))
    assert set(memoryview(ccs(OTHER, DOUBLES)).cast("d")) <= {0, -13.37}
    assert summed_s(daemon, OTHER) == 0
    assert (scraped(OWNER), scraped(OTHER)) == ({"secret", "open"}, {"open"})


@pytest.mark.parametrize("listen, host", [("[::1]:0", "::1"), ("127.0.0.1:0", "::ffff:127.0.0.1")])
def test_the_owner_is_known_over_ipv6(unstarted, listen, host):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("needs IPv6 on loopback")
    daemon = start_with_token(unstarted)
    record(daemon, "secret")
    daemon.restart("--listen", listen)
    assert [names(daemon, uid, host=host) for uid in (OWNER, OTHER)] == [["secret"], []]


def test_a_caller_who_has_hung_up_does_not_pass_for_root(unstarted):
    """The kernel gives 0 as the uid of a closed socket. Root's request would drain the bins."""
    daemon = start_with_token(unstarted)
    record(daemon, "secret", ends=False)
    daemon.restart("--ccs", "127.0.0.1:0")
    port = Port(daemon)
    with daemon.process.paused(), acting_as(OTHER), port.connect() as connection:
        connection.sendall(bytes(8) + DOUBLES.ljust(32, b"\0"))
    wait_for(lambda: daemon.counter("ccs_requests_refused") == 1)


def test_where_the_kernel_does_not_tell_tcp_is_a_stranger(unstarted):
    daemon = unstarted.start(*token_flags(unstarted))
    daemon.connect(wire.hello("secret")).flush(wire.exited())
    daemon.stop()
    Faults(daemon)
    daemon.env["FAULTS_NO_NETLINK"] = "1"
    daemon.start()
    assert daemon.jobs() == daemon.jobs() == []
    assert daemon.process.errors().count("cannot tell which user") == 1
    with connect_unix(daemon) as connection:
        assert b"secret" in ask(connection, "/jobs").body


@pytest.mark.parametrize("runs_as, seen", [(OWNER, []), (SERVICE, ["old"])])
def test_format_1_is_guarded_if_it_is_a_user_s_own(unstarted, runs_as, seen):
    daemon = start_as(unstarted, runs_as, program=old_release.programs() / "millimond")
    record(daemon, "old")
    daemon.stop()
    record(start_as(daemon, runs_as), "new")
    assert (names(daemon, OWNER), names(daemon, OTHER)) == (["new", "old"], ["new", *seen])
