"""Who gets which token, where it is printed, and how it is revoked."""

import os
import re
import subprocess
import urllib.parse

import pytest

from tests.e2e import old_release, wire
from tests.e2e.benchmark_results import result
from tests.e2e.command import PROGRAM, environment, millimon, prose
from tests.e2e.harness import TIMEOUT_S, parse_json, server_sent, total
from tests.e2e.history import all_events
from tests.e2e.sockets import UID_A, UID_B, command_as
from tests.e2e.test_cli_autostart import place  # noqa: F401
from tests.e2e.test_http_access import JOB_ROUTES, TOKEN, token_flags, ways_to_send
from tests.e2e.test_users import connect_as


def follow_address(daemon, address):
    """Takes its port, and returns its token."""
    parts = urllib.parse.urlsplit(address)
    daemon.port = parts.port
    return urllib.parse.parse_qs(parts.query)["token"][0]


def token_of(daemon, uid):
    command = daemon.spawn(*command_as(daemon, uid, PROGRAM), "url")
    return follow_address(daemon, command.read_line())


@pytest.fixture
def service(unstarted):
    """Has a token, and a job and a benchmark result of each of two users."""
    daemon = unstarted.start(*token_flags(unstarted))
    for uid, name, busy_ns in (UID_A, "hers", 1000), (UID_B, "his", 500_000):
        now_ms = wire.now_ms()
        connect_as(daemon, uid, wire.hello(name, start_ns=now_ms * wire.MS)).flush(
            wire.busy(now_ms, [(busy_ns, wire.MS)]), wire.exited(time_ns=(now_ms + 1) * wire.MS))
        connect_as(daemon, uid).publish(result(name))
    return daemon


def job_names(daemon, **way):
    return [job["name"] for job in daemon.json("/jobs", **way)["jobs"]]


def test_a_user_s_address_opens_their_own_and_no_others(service):
    token = token_of(service, UID_A)
    assert TOKEN not in token and token_of(service, 0) == TOKEN
    for way in ways_to_send(token, service.port):
        assert job_names(service, **way) == ["hers"]
    for route in JOB_ROUTES:
        statuses = [service.get(route, job=job, token=token).status for job in ("hers", "his", 2)]
        assert statuses == [200, 404, 404], route
    for route in "/metrics", "/benchmarks", "/report":
        body = service.get(route, token=token).body
        assert b'"hers"' in body and b'"his"' not in body, route
    assert total([service.json("/summary", token=token)]) == 1e-6
    with service.request("/stream", token=token) as stream:
        assert total(list(server_sent(stream))) == 1e-6


def test_the_page_s_cookie_and_shared_replies_are_the_user_s_own(service):
    cookies = [service.get("/", token=token).headers["Set-Cookie"].partition(";")[0]
               for token in (TOKEN, token_of(service, UID_A), token_of(service, UID_B))]
    for cookie, names in 3 * list(zip(cookies, (["his", "hers"], ["hers"], ["his"]))):
        headers = {"Cookie": cookie, "Cache-Control": "max-age=1"}
        assert service.get("/", headers=headers).status == 200
        assert job_names(service, headers=headers) == names
        assert service.json("/token", headers=headers) == {"token": None}
    assert "Set-Cookie" not in service.get("/", token="0.", headers={"Cookie": cookies[1]}).headers


def test_a_user_s_token_cannot_be_altered(service):
    uid, signature = token_of(service, UID_A).split(".")
    for token in (f"{UID_B}.{signature}", f"0.{signature}", f"{int(uid) + 2**32}.{signature}",
                  f"{uid}.{signature[:-1]}", f"{uid}.", f".{signature}", f"+{uid}.{signature}"):
        assert service.get("/jobs", token=token).status == 401, token


def test_users_tokens_last_until_the_daemon_s_is_replaced(service):
    old = token_of(service, UID_A)
    flags = token_flags(service)
    service.restart(*flags)
    assert job_names(service, token=old) == ["hers"]
    assert "--token-file" in millimon(service, "url", "--revoke", status=1).stderr
    flags[1].write_text("another")
    service.restart(*flags)
    assert service.get("/jobs", token=old).status == service.get("/jobs", token=TOKEN).status == 401
    assert job_names(service, token=token_of(service, UID_A)) == ["hers"]


def test_the_token_comes_from_the_daemon_and_not_its_file(unstarted):
    flags = token_flags(unstarted)
    daemon = unstarted.start(*flags)
    flags[1].unlink()
    assert prose(daemon, "url") == f"{daemon.url}/?token={TOKEN}"


def test_a_daemon_on_every_address_is_given_by_the_host_s_name(unstarted):
    daemon = unstarted.spawn(unstarted.program, "--listen", "0.0.0.0:0", *token_flags(unstarted))
    port = daemon.read_line().rpartition(":")[2]
    assert prose(unstarted, "url") == f"http://{os.uname().nodename}:{port}/?token={TOKEN}"


def test_the_released_daemon_s_token_is_still_found(unstarted):
    unstarted.program = old_release.programs() / "millimond"
    daemon = unstarted.start(*token_flags(unstarted))
    assert prose(daemon, "url") == f"{daemon.url}/?token={TOKEN}"


@pytest.mark.parametrize("command", ["run", "watch"])
def test_only_a_terminal_is_shown_the_token(unstarted, command):
    daemon = unstarted.start(*token_flags(unstarted))

    def greeting(reader, writer):
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as watched, open(reader) as errors:
            words = ["true"] if command == "run" else ["--pid", str(watched.pid)]
            with subprocess.Popen([PROGRAM, command, *words], env=environment(daemon),
                                  stderr=writer) as process:
                first = errors.readline()
                watched.stdin.close()
                assert process.wait(TIMEOUT_S) == 0
            os.write(writer, b"end\n")
            os.close(writer)
            return first + "".join(iter(errors.readline, "end\n"))

    assert f"millimon: {daemon.url}/?token={TOKEN}#job=1\n" in greeting(*os.openpty())
    text = greeting(*os.pipe())
    assert TOKEN not in text and f"millimon: {daemon.url}/#job=2\n" in text
    advice = re.search(f"on {os.uname().nodename}: millimon (.*)", text)[1]
    assert prose(daemon, *advice.split()) == f"{daemon.url}/?token={TOKEN}#job=2"


@pytest.mark.parametrize("release", [False, True])
def test_revoking_ends_the_old_token_and_no_job(place, release):  # noqa: F811
    program = old_release.programs() / "millimon" if release else PROGRAM
    old = follow_address(place, place.spawn(
        program, "url", MILLIMON_LISTEN="127.0.0.1:0", MILLIMON_EXIT_WHEN_IDLE="60").read_line())
    puppet = place.puppet()
    puppet.call("event", 1)
    puppet.flush()
    with place.request("/stream", token=old) as stream:
        new = follow_address(place, prose(place, "url", "--revoke"))
        while stream.fp.readline():
            pass
    assert new != old and place.get("/jobs", token=old).status == 401
    assert follow_address(place, prose(place, "url")) == new
    puppet.call("event", 2)
    puppet.flush()
    assert len(all_events(place, job=1, token=new)) == 2
    assert len(parse_json(place.get("/jobs", token=new).body)["jobs"]) == 1
