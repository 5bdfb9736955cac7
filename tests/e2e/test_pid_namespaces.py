"""Clients and daemons that know one process by different pids."""

import errno
import time
from pathlib import Path

import pytest
from pytest import approx

from tests.e2e import old_release, wire
from tests.e2e.harness import BUILD, wait_for
from tests.e2e.installed import sanitized
from tests.e2e.observing import MILLIMON, SINGLE_PUPPET, WORKLOAD, in_namespace
from tests.e2e.test_output import jobs, kept

PUPPET = BUILD / "bin" / "puppet"
RUN = [MILLIMON, "run", "--quiet", "--interval", "0.05"]


def start_in_namespace(daemon):
    process = daemon.spawn(*in_namespace(), BUILD / "bin" / "millimond", "--listen", "127.0.0.1:0")
    process.may_print_errors = True
    daemon.port = int(process.read_line().rpartition(":")[2])


def call(process, *lines):
    for line in lines:
        process.write_line(line)
        process.read_line()


def work_and_end(daemon, process, joins_late):
    """Has a puppet report for itself either before its observer has listed it, or after."""
    process.read_line()
    if joins_late:
        wait_for(lambda: daemon.jobs() and "puppet" in str(daemon.json("/report")["processes"]))
    call(process, "event 1", f"spin {300 * wire.MS}", "event 2", "flush 10000")
    since = daemon.json("/status")["now_ms"]
    wait_for(lambda: sum(ms > since for ms in daemon.json("/usage")["time_ms"]) >= 3)
    assert process.finish() == 0
    (job,) = daemon.jobs()
    return daemon.final_report(job=job["id"])


@pytest.mark.parametrize("joins_late", [False, True])
@pytest.mark.parametrize("apart", ["run", "program", "run program", "daemon", "daemon program"])
def test_a_process_counts_once(unstarted, apart, joins_late):
    start_in_namespace(unstarted) if "daemon" in apart else unstarted.start()
    outer, inner = (in_namespace() if part in apart else [] for part in ("run", "program"))
    interval = ["--interval", 0.05 if joins_late else 0.4]
    script = '"$@"; exit' if joins_late else 'read x; "$@"; exit'
    process = unstarted.spawn(*outer, *RUN, *interval, "sh", "-c", script, "sh", *inner,
                              *SINGLE_PUPPET)
    if not joins_late:
        wait_for(lambda: unstarted.jobs() and unstarted.json("/report")["wall_s"] > 0.4)
        process.write_line("")
    report = work_and_end(unstarted, process, joins_late)
    (puppet,) = (each for each in report["processes"] if each["name"] == "puppet")
    assert (puppet["events"]["count"], puppet["exit_code"], report["job"]["exit_code"]) == (2, 0, 0)
    assert report["cpu_s"] < 1.5 * puppet["cpu_s"] + 0.05
    assert "pid_namespace" not in report["notices"]
    if apart == "run":
        assert puppet["pid"] < 20


def test_a_program_of_the_first_release_counts_once_and_the_report_says_more(daemon):
    process = daemon.spawn(*in_namespace(), *RUN, old_release.programs() / "puppet")
    report = work_and_end(daemon, process, True)
    assert report["cpu_s"] == approx(max(each["cpu_s"] or 0 for each in report["processes"]), 0.2)
    assert "listed twice" in report["notices"]["pid_namespace"]


def test_an_exec_outside_the_daemons_namespace_keeps_its_process(unstarted):
    start_in_namespace(unstarted)
    puppet = unstarted.puppet()
    puppet.call("event", 1)
    puppet.flush()
    puppet.write_line("exec")
    puppet.read_line()
    puppet.call("event", 2)
    puppet.flush()
    process = unstarted.only_process()
    assert (process["pid"], process["events"]["count"]) == (puppet.pid, 2)
    puppet.kill()
    assert unstarted.final_report()["job"]["state"] == "vanished" and len(unstarted.jobs()) == 1


def test_containers_keep_and_print_their_own_reports(daemon, tmp_path):
    runs = {}
    for name in "first", "second":
        runs[name] = daemon.spawn(*in_namespace(), MILLIMON, "run", "--name", name, "--interval",
                                  0.05, "--output", tmp_path / name, "sh", "-c", "read x; exit $x")
        runs[name].may_print_errors = True
        wait_for(lambda: len(daemon.jobs()) == len(runs))
    for code, (name, process) in enumerate(runs.items(), 3):
        process.write_line(str(code))
        assert process.wait() == code
        assert f"({name}): exit {code}" in process.errors()
        assert [(each["job"]["name"], each["job"]["exit_code"])
                for each in jobs(tmp_path / name)] == [(name, code)]


@pytest.mark.parametrize("key, exit_codes", [("", [3, 4]), ("step", [3])])
def test_containers_with_a_daemon_each_at_one_path(unstarted, tmp_path, key, exit_codes):
    private, folder = tmp_path / "private", tmp_path / "out"
    private.mkdir()
    runs = [unstarted.spawn(
        *in_namespace(), "sh", "-c", 'mount -t tmpfs none "$0" && "$@"; exit', private, *RUN,
        "--output", folder, "sh", "-c", "read x; exit $x", MILLIMON_SOCKET=str(private / "socket"),
        MILLIMON_STATE_DIR=str(private), MILLIMON_LISTEN="127.0.0.1:0", MILLIMON_JOB_KEY=key,
        PMI_RANK=str(rank)) for rank in range(2)]
    wait_for(lambda: len(kept(folder)) == 2)
    for code, process in enumerate(runs, 3):
        process.write_line(str(code))
        assert process.wait() == code
    reports = jobs(folder)
    assert sorted(report["job"]["exit_code"] for report in reports) == exit_codes
    assert sorted(each["exit_code"] for report in reports for each in report["processes"]) == [3, 4]


def test_the_first_releases_daemon_gives_a_container_no_report_and_says_why(unstarted, tmp_path):
    unstarted.program = old_release.programs() / "millimond"
    process = unstarted.start().spawn(*in_namespace(), *RUN, "--output", tmp_path, "true")
    process.may_print_errors = True
    assert process.wait() == 0
    assert "upgrade millimond" in process.errors() and not list(tmp_path.iterdir())


@pytest.mark.parametrize("key, jobs_made", [("", 2), ("step", 1)])
def test_containers_whose_pids_and_start_ticks_coincide(daemon, key, jobs_made):
    def observe(namespace):
        greeting = wire.hello(key=key, pid=2, start_ticks=7, stream=bytes([namespace]) * 16,
                              observer=True)
        return daemon.connect(wire.with_identity(greeting, pid=1, pid_namespace=namespace))

    for namespace in 1, 2:
        observe(namespace).flush(wire.process(3, "child"))
    daemon.restart()
    for namespace in 1, 2:
        greeting = wire.hello(name="child", start_ticks=1, family=bytes([namespace]) * 16)
        daemon.connect(wire.with_identity(greeting, pid=3, pid_namespace=namespace)).flush(
            *map(wire.event, range(namespace)))
        observe(namespace).flush(wire.about(3, wire.exited(namespace)), wire.exited())
    reports = [daemon.final_report(job=job["id"]) for job in daemon.jobs()]
    assert len(reports) == jobs_made
    assert sorted((each["pid"], each["events"]["count"], each["exit_code"]) for report in reports
                  for each in report["processes"]) == [(2, 0, 0), (2, 0, 0), (3, 1, 1), (3, 2, 2)]


def test_a_hello_waits_for_its_identity_and_takes_nothing_else(daemon):
    whole = wire.with_identity(wire.hello("late"))
    client = daemon.connect(whole[:-10])
    daemon.connect(wire.hello("early")).flush()
    client.flush(whole[-10:])
    assert [job["name"] for job in daemon.jobs()] == ["late", "early"]
    refusal = daemon.connect(whole[:-48], wire.mark("x" * 32)).refusal()
    assert refusal.code == errno.EPROTO and "IDENTITY" in refusal.cause


def test_another_namespaces_proc_is_not_read(daemon):
    # With no /proc of its own, a sanitizer cannot look for leaks.
    stale, env = in_namespace(own_proc=False), {"ASAN_OPTIONS": "detect_leaks=0"}
    for command, status, words in [
            ([*RUN, "sh", "-c", "exit 7"], 7, "running the command unmeasured"),
            (["sh", "-c", f"sleep 9 & exec {MILLIMON} watch --pid $!"], 1, "cannot watch")]:
        process = daemon.spawn(*stale, *command, **env)
        process.may_print_errors = True
        assert process.wait() == status
        assert words in process.errors() and "another pid namespace" in process.errors()
    assert daemon.jobs() == []


def test_a_program_finds_its_parent_through_another_namespaces_proc(daemon):
    script = f"""import ctypes, subprocess
ctypes.CDLL("{BUILD}/client-lib/libmillimon.so").millimon_flush(10000)
subprocess.run("{PUPPET}", input=b"flush 10000\\n", capture_output=True, check=True)"""
    if sanitized():
        pytest.skip("a sanitized library needs a sanitized program")
    assert daemon.spawn(*in_namespace(own_proc=False), "python3", "-c", script).wait() == 0
    assert len(daemon.final_report()["processes"]) == 2


def test_watch_in_a_namespace_shares_the_job_of_a_program_that_reports(daemon):
    script = f"""exec 3<&0; {PUPPET} <&3 & until [ -e go ]; do sleep 0.02; done
                 {MILLIMON} watch --quiet --interval 0.05 --pid $! --output kept"""
    process = daemon.spawn(*in_namespace(), "sh", "-c", f"cd {daemon.folder}; {script}")
    process.read_line()
    call(process, "event 1", "flush 10000")
    (daemon.folder / "go").touch()
    wait_for(lambda: "watch" in daemon.json("/report")["notices"])
    assert process.finish() == 0 and len(daemon.jobs()) == 1
    assert [each["events"]["count"] for each in jobs(daemon.folder / "kept")[0]["processes"]] == [1]


def test_a_child_that_gets_its_siblings_pid_is_followed(ordinary):
    if not Path("/proc/sys/kernel/ns_last_pid").exists():
        pytest.skip("this kernel lets no namespace choose its next pid")
    again = "echo 499 >/proc/sys/kernel/ns_last_pid"  # of the new namespace
    script = f"{again}; sh -c 'read x'; {again}; sh -c '{WORKLOAD} hold 40; exit'; exit"
    process = ordinary.spawn(*in_namespace(), *RUN, "--interval", 0.5, "sh", "-c", script)

    def pids():
        """A shell that is still starting at a sample is listed after its child."""
        return sorted(each["pid"] for each in ordinary.json("/report")["processes"][1:])
    wait_for(lambda: ordinary.jobs() and pids() == [500])
    time.sleep(0.01)  # two processes with one pid are told apart by the tick of their start
    process.write_line("")
    wait_for(lambda: pids() == [500, 500, 501], 10)  # a quiet parent is read again after 30 s
    wait_for(lambda: (ordinary.json("/usage")["rss_kb"][-1] or 0) > 40000)
    assert process.finish() == 0
