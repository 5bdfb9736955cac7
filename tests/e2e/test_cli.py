"""Usage, jobs, url, doctor, and the ways to reach a daemon."""

import re
import socket
import subprocess
import urllib.parse

import pytest

from tests.e2e import wire
from tests.e2e.command import PROGRAM, document, environment, millimon, prose
from tests.e2e.harness import ROOT


def finish(daemon, name, **how):
    daemon.connect(wire.hello(name)).flush(wire.exited(**how))


def test_every_command_is_explained(unstarted):
    manual = (ROOT / "man/millimon.1").read_text().replace("\\-", "-")
    overview = millimon(unstarted, "--help").stdout.partition("Examples")[0]
    commands = re.findall(r"^  ([a-z]+) ", overview, re.MULTILINE)
    assert {"jobs", "report", "top", "url", "doctor"} <= set(commands)
    for command in commands:
        text = millimon(unstarted, command, "--help").stdout
        assert text.startswith(f"usage: millimon {command}") and "Example" in text
        assert millimon(unstarted, command, "--version").stdout.startswith("millimon 0.")
        assert f".SS {command}" in manual
        for option in re.findall(r"^  (--[a-z-]+)", text, re.MULTILINE):
            assert option in manual
    assert not unstarted.socket.exists()


@pytest.mark.parametrize("arguments, complaint", [
    ([], "usage:"),
    (["frob"], 'unknown command "frob"'),
    (["jobs", "--frob"], "unknown option --frob"),
    (["jobs", "-xy"], "unknown option -x"),
    (["jobs", "--json=1"], "takes no value"),
    (["jobs", "--limit"], "--limit needs a value"),
    (["jobs", "--limit", "1.5"], "whole number"),
    (["report", "a", "\x1b[2J"], r'unexpected argument "\x1b[2J"'),
    (["report", ""], "JOB is empty"),
    (["top", "--interval", "nan"], "takes a number"),
    (["url", "--url", "localhost"], "http://"),
])
def test_wrong_usage(unstarted, arguments, complaint):
    result = millimon(unstarted, *arguments, status=2)
    assert complaint in result.stderr and not result.stdout
    assert not unstarted.socket.exists()


def test_jobs_are_listed_filtered_and_paged(daemon):
    assert "No jobs yet" in millimon(daemon, "jobs").stderr
    finish(daemon, "a&b =c", exit_code=3)
    finish(daemon, "other", exit_code=-1, signal=11)
    finish(daemon, "a&b =c")
    assert re.search("a&b =c exit 0 .* other killed by SIGSEGV .* exit 3", prose(daemon, "jobs"))
    assert document(daemon, "jobs") == {"jobs": daemon.jobs(), "next": None}
    assert len(document(daemon, "jobs", "--name", "a&b =c")["jobs"]) == 2
    first = document(daemon, "jobs", "--limit", 2)
    rest = document(daemon, "jobs", "--all", "--before", first["next"])
    assert first["jobs"] + rest["jobs"] == daemon.jobs()
    assert f"--before {first['next']}" in millimon(daemon, "jobs", "--limit", 2).stderr
    assert millimon(daemon, "jobs").stderr == ""


def test_output_that_cannot_be_written_is_a_failure(daemon):
    with open("/dev/full", "w") as full:
        result = subprocess.run([PROGRAM, "jobs", "--json"], env=environment(daemon), stdout=full,
                                stderr=subprocess.PIPE, text=True)
    assert result.returncode == 1 and "cannot write" in result.stderr


def test_url(daemon):
    assert prose(daemon, "url") == daemon.url + "/"
    finish(daemon, "one")
    assert prose(daemon, "url", "one") == f"{daemon.url}/#job={daemon.jobs()[0]['id']}"
    assert "no such job" in millimon(daemon, "url", "two", status=1).stderr


def test_tokens(unstarted):
    token, file = "a+b&c%", unstarted.folder / "token"
    file.write_text(token + "\n")
    daemon = unstarted.start("--token-file", file)
    address = prose(daemon, "url")
    assert address == f"{daemon.url}/?token={urllib.parse.quote(token)}"
    millimon(daemon, "jobs", "--url", address + "#job=1")
    millimon(daemon, "doctor", "--url", daemon.url, MILLIMON_TOKEN_FILE=str(file))
    assert "needs a token" in millimon(daemon, "jobs", "--url", daemon.url, status=1).stderr
    refusal = millimon(daemon, "jobs", "--url", daemon.url + "?token=secret", status=1).stderr
    assert "refused the token" in refusal and "secret" not in refusal


def test_a_proxy_is_not_used_for_this_machine(daemon):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{unheard.getsockname()[1]}"
        env = {name: proxy for name in ("http_proxy", "all_proxy", "ALL_PROXY")}
        millimon(daemon, "jobs", no_proxy="", NO_PROXY="", **env)
        assert "cannot connect" in millimon(daemon, "jobs", "--url", proxy, status=1).stderr


def test_run_prints_an_address_and_a_summary(daemon):
    lines = millimon(daemon, "run", "--", "sh", "-c", "exit 3", status=3).stderr
    job = daemon.jobs()[0]["id"]
    assert f"{daemon.url}/#job={job}" in lines and f"job {job} (sh): exit 3 after" in lines


def test_doctor_explains_polling(daemon):
    text = prose(daemon, "doctor", MILLIMON_CPU_METHOD="polling")
    assert re.search("warn cpu method: polling.*MILLIMON_CPU_METHOD", text)


def test_doctor_explains_loss(daemon):
    text = prose(daemon, "doctor")
    for expected in (f"pid {daemon.process.pid}", "ok versions", "ok history", "nothing lost",
                     "clock source"):
        assert expected in text
    daemon.connect(wire.hello(version=99)).refusal()
    assert re.search("warn loss: versions_refused is 1 .* upgrade", prose(daemon, "doctor"))


def test_doctor_does_not_hang_on_a_stopped_daemon(daemon):
    with daemon.process.paused():
        assert f"kill -CONT {daemon.process.pid}" in prose(daemon, "doctor", status=1)


def test_completion(daemon):
    def complete(*words):
        script = ('source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _millimon; '
                  'echo "${COMPREPLY[@]}"')
        return subprocess.check_output(
            ["bash", "-c", script, "bash", ROOT / "cli/completion.sh", PROGRAM, *words],
            env=environment(daemon), text=True).split()

    finish(daemon, "solver")
    finish(daemon, "$(echo solved)")
    assert complete("rep") == ["report"]
    assert complete("jobs", "--j") == ["--json"]
    assert complete("report", "sol") == complete("export", "sol") == ["solver"]
    assert complete("export", "--format", "pr") == ["projections", "prmon"]
    assert complete("bench", "--fail") == ["--fail-above", "--fail-on"]
    assert complete("bench", "--fail-on", "m") == ["memory"]
