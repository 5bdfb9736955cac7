"""Why a job ended, when its batch system or its machine took the witnesses along."""

import json
import os
import re
import signal
import time
from pathlib import Path

import pytest

from tests.e2e import wire
from tests.e2e.command import document, prose
from tests.e2e.harness import wait_for
from tests.e2e.history import pretend_reboot
from tests.e2e.observing import MILLIMON, live_report, run
from tests.e2e.test_findings import kinds
from tests.e2e.test_output import jobs, kept, prose as kept_prose

HOUR_S = 3600


def cause(report):
    return (report["verdicts"]["ending"] or {}).get("cause")


def slurm(left_s):
    """As from Slurm 23.02 on, for a job of an hour."""
    end = int(time.time()) + left_s
    return {"SLURM_JOB_ID": "41", "SLURM_JOB_START_TIME": str(end - HOUR_S),
            "SLURM_JOB_END_TIME": str(end)}


class Script:
    """A batch script that runs `cat` under `run`, and keeps its report."""

    def __init__(self, daemon, folder, interval=0.05, **env):
        self.shell = daemon.spawn(
            "/bin/sh", "-c", '"$@"; exit', "sh", MILLIMON, "run", "--quiet", "--interval", interval,
            "--output", folder, "sh", "-c", "echo $PPID $$; exec cat", **env)
        self.pids = [*map(int, self.shell.read_line().split())]
        wait_for(lambda: any(not env or file["report"]["request"]["batch_job"]
                             for file in kept(folder)))

    def kill_all(self):
        """Both stop first, so that neither sees the other die."""
        self.shell.may_print_errors = True
        for number in signal.SIGSTOP, signal.SIGKILL:
            for pid in self.pids:
                os.kill(pid, number)
        wait_for(lambda: all(map(is_dead, self.pids)))


def is_dead(pid):
    try:
        return re.search(r"State:\sZ.*Threads:\s1\n", Path(f"/proc/{pid}/status").read_text(), re.S)
    except (FileNotFoundError, ProcessLookupError):
        return True


def rewrite(folder, earlier_s, host=None):
    """Has the report come from another boot, some time ago."""
    (path,) = folder.glob("millimon-*.json")
    file = json.loads(path.read_text())
    file["saved_ms"] = (time.time() - earlier_s) * 1000
    file["writer"] |= {"boot_id": "another", "period_ms": 1000}
    file["report"]["job"]["host"] = host or file["report"]["job"]["host"]
    path.write_text(json.dumps(file))


@pytest.mark.parametrize("left_s, expected, words", [
    (0, "time_limit", "likely ran into the time limit of batch job 41, 60 min"),
    (1800, "cancelled", "Batch job 41 was likely cancelled")])
def test_slurm_ends_the_shell_and_kills_the_rest(daemon, tmp_path, left_s, expected, words):
    script = Script(daemon, tmp_path, **slurm(left_s))
    assert cause(jobs(tmp_path)[0]) is cause(live_report(daemon)) is None
    script.shell.send_signal(signal.SIGTERM)
    script.shell.wait()
    script.kill_all()
    for report in daemon.final_report(), jobs(tmp_path)[0]:
        assert cause(report) == expected and report["request"]["asked"]["time_s"] == HOUR_S
        assert kinds(report) == ["time_limit"] * (expected == "time_limit")
    daemon.restart()
    assert words in prose(daemon, "report") and words in kept_prose(tmp_path)


def test_the_daemon_dies_too(daemon, tmp_path):
    script = Script(daemon, tmp_path, **slurm(0))
    commits = daemon.json("/status")["store"]["commits"]
    wait_for(lambda: daemon.json("/status")["store"]["commits"] > commits + 1)
    daemon.kill()
    script.kill_all()
    assert cause(jobs(tmp_path)[0]) == cause(daemon.start().final_report(job="sh")) == "time_limit"


def test_the_limit_and_the_end_of_the_shell_are_saved_whatever_the_interval(daemon, tmp_path):
    """The samples of a job's start come at 7 s, and then at three times the age of the last."""
    script = Script(daemon, tmp_path, HOUR_S, **slurm(11))

    def last_sample_ms():
        return kept(tmp_path)[0]["usage"]["time_ms"][-1]
    deadline_ms = live_report(daemon)["request"]["deadline_ms"]
    wait_for(lambda: last_sample_ms() >= deadline_ms - 2001)
    before_ms = last_sample_ms()
    script.shell.send_signal(signal.SIGTERM)
    wait_for(lambda: last_sample_ms() > before_ms, timeout_s=15)
    script.kill_all()
    assert "right after the script that started it ended" in kept_prose(tmp_path)


@pytest.mark.parametrize("left_s, silent_s, expected, found", [
    (1800, 0, None, []), (1800, 30, None, []), (1800, 300, "cancelled", []),
    (0, -30, None, ["time_limit"]), (0, 30, "time_limit", ["time_limit"]), (None, 3000, None, [])])
def test_another_node_goes_by_silence(daemon, tmp_path, left_s, silent_s, expected, found):
    Script(daemon, tmp_path, **({} if left_s is None else slurm(left_s))).kill_all()
    rewrite(tmp_path, silent_s, host="elsewhere")
    (report,) = jobs(tmp_path)
    assert (cause(report), kinds(report)) == (expected, found)
    assert ("Either it still runs" in kept_prose(tmp_path)) == (expected is None)


def test_a_job_that_outlives_its_writer_is_not_called_dead(daemon, tmp_path):
    script = Script(daemon, tmp_path, **slurm(1800))
    script.shell.may_print_errors = True
    observer = script.pids.pop(0)
    os.kill(observer, signal.SIGKILL)
    wait_for(lambda: is_dead(observer))
    assert cause(jobs(tmp_path)[0]) is None
    script.kill_all()
    assert cause(jobs(tmp_path)[0]) == "cancelled"


def test_nor_is_one_whose_writer_has_left_it_running(daemon, tmp_path):
    puppet = daemon.puppet(MILLIMON_JOB_KEY="k")
    puppet.flush()
    assert run(daemon, "--output", tmp_path, "true", MILLIMON_JOB_KEY="k", **slurm(900)).wait() == 0
    assert puppet.finish() == 0
    (report,) = jobs(tmp_path)
    assert (report["job"]["state"], cause(report)) == ("running", None)


def test_a_reboot(daemon, tmp_path):
    script = Script(daemon, tmp_path)
    daemon.stop()
    script.kill_all()
    assert cause(jobs(tmp_path)[0]) == "killed"
    pretend_reboot(daemon)
    rewrite(tmp_path, 30)
    assert cause(daemon.start().final_report()) == cause(jobs(tmp_path)[0]) == "reboot"
    assert "likely ended in a reboot" in prose(daemon, "report")


def test_a_much_later_boot_is_not_blamed_for_a_batch_job(daemon, tmp_path):
    Script(daemon, tmp_path, **slurm(1800)).kill_all()
    rewrite(tmp_path, time.clock_gettime(time.CLOCK_BOOTTIME) + 5 * HOUR_S)
    assert cause(jobs(tmp_path)[0]) == "cancelled"


@pytest.mark.parametrize("script, status", [("echo; exec cat", 143),
                                            ("trap 'exit 0' TERM; echo; read x", 0)])
def test_run_says_it_last_when_it_gets_sigterm_itself(daemon, script, status):
    process = daemon.spawn("millimon", "run", "sh", "-c", script, **slurm(0))
    process.may_print_errors = True
    process.read_line()
    wait_for(lambda: live_report(daemon)["request"]["batch_job"])
    process.send_signal(signal.SIGTERM)
    assert process.wait() == status
    assert re.search("likely ran into the time limit.* got SIGTERM", process.errors())


@pytest.mark.parametrize("sender", ["timeout", "the command"])
def test_a_job_that_ends_itself_is_not_called_cancelled(daemon, sender):
    """`timeout` takes SIGALRM for the end of its time."""
    starter = ["/usr/bin/timeout", HOUR_S] if sender == "timeout" else ["/usr/bin/setsid", "--wait"]
    process = daemon.spawn(*starter, MILLIMON, "run", "--quiet", "sh", "-c", "read x; kill 0",
                           **slurm(900))
    wait_for(lambda: live_report(daemon)["request"]["batch_job"])
    process.send_signal(signal.SIGALRM) if sender == "timeout" else process.write_line("")
    assert process.wait() == (124 if sender == "timeout" else 143)
    report = daemon.final_report()
    assert (report["job"]["state"], cause(report)) == ("killed", None)


GONE = {"exit_code": -2}
TERM = {"exit_code": -1, "signal": signal.SIGTERM}
KILL = {"exit_code": -1, "signal": signal.SIGKILL}
FULL = wire.cgroup(10**6, 10**6 - 9, 0)


@pytest.mark.parametrize("left_s, warned, more, ending, expected", [
    (-29, None, [], GONE, "time_limit"),
    (-89, None, [], GONE, "time_limit"),
    (-300, (wire.TERMINATED, 280), [], GONE, "time_limit"),
    (-10, None, [], {"exit_code": 143}, "time_limit"),
    (-10, None, [FULL], GONE, "time_limit"),
    (-900, None, [], GONE, "batch_system"),
    (-100, (wire.TERMINATED, 0), [], TERM, "batch_system"),
    (None, None, [], GONE, "batch_system"),
    (60, None, [], GONE, "cancelled"),
    (900, (wire.TERMINATED, 1), [], TERM, "cancelled"),
    (900, (wire.ORPHANED, 1), [FULL], GONE, "cancelled"),
    (900, None, [FULL], GONE, "out_of_memory"),
    (0, None, [FULL, wire.cgroup(10**6, 5, 1)], KILL, "out_of_memory"),
    (0, None, [], {}, None),
    (0, None, [], {"exit_code": 1}, None),
    (0, (wire.TERMINATED, 1), [], {"exit_code": -1, "signal": signal.SIGSEGV}, None),
    (900, None, [], KILL, None),
    (900, (wire.ORPHANED, 1), [], {"exit_code": 1}, None),
    (900, (wire.TERMINATED, 1000), [], {}, None),
    (900, (7, 1), [], KILL, None),
])
def test_what_the_clues_amount_to(daemon, left_s, warned, more, ending, expected):
    now_ns = time.monotonic_ns()
    deadline_ns = 0 if left_s is None else now_ns + left_s * wire.SECOND
    warnings = [wire.warning(warned[0], now_ns - warned[1] * wire.SECOND)] if warned else []
    daemon.connect(wire.hello("job", observer=True, start_ns=now_ns - HOUR_S * wire.SECOND)).flush(
        wire.request("41", HOUR_S, deadline_ns), *warnings, *more,
        wire.exited(**ending, time_ns=now_ns))
    report = daemon.final_report()
    assert cause(report) == expected
    assert ("time_limit" in kinds(report)) == (expected == "time_limit")
    assert ("out_of_memory" in kinds(report)) == (expected == "out_of_memory")
    assert not expected or "likely" in report["verdicts"]["ending"]["summary"]
    assert document(daemon, "report")["verdicts"] == report["verdicts"]


@pytest.mark.parametrize("warns", [True, False])
@pytest.mark.parametrize("first_end, expected", [({"exit_code": 3}, None), (GONE, "cancelled")])
def test_a_launcher_that_answers_a_failure_is_no_cancellation(daemon, warns, first_end, expected):
    first, second = (daemon.connect(wire.hello("job", key="k", rank=rank, pid=rank + 1,
                                               observer=True)) for rank in range(2))
    second.flush(wire.request("41", HOUR_S, time.monotonic_ns() + 900 * wire.SECOND))
    first.flush(wire.exited(**first_end))
    warning = wire.warning(wire.TERMINATED, time.monotonic_ns() + 5 * wire.MS)
    second.flush(*[warning] * warns, wire.exited(**TERM if warns else GONE))
    report = daemon.final_report()
    assert cause(report) == expected
    if expected:
        assert re.search("MPI_Abort.* the same.$", report["verdicts"]["ending"]["summary"])


def test_a_job_that_vanished_along_with_run_is_not_told_to_use_run(daemon):
    daemon.connect(wire.hello("job", observer=True)).flush(wire.exited(**GONE))
    assert "if run is killed too" in prose(daemon, "report")


@pytest.mark.parametrize("left_s, found", [(600, False), (200, True), (-20, True), (-200, False)])
def test_a_running_job_is_told_of_its_limit(daemon, left_s, found):
    daemon.connect(wire.hello("job", observer=True)).flush(
        wire.request("41", HOUR_S, time.monotonic_ns() + left_s * wire.SECOND, 4, 1024),
        wire.request("41"))
    report = daemon.json("/report")
    assert (cause(report), kinds(report)) == (None, ["time_limit"] * found)
    assert report["request"]["asked"] == {"cpus": 4, "memory_kb": 1024, "time_s": HOUR_S}
    assert ("unless that was extended" in prose(daemon, "report")) == found


@pytest.mark.parametrize("frame", [wire.request(""), wire.request("1", -1),
                                   wire.request("1", deadline_ns=2**63 - 1)])
def test_a_bad_request_is_refused(daemon, frame):
    with pytest.raises(wire.Refused, match="REQUEST needs"):
        daemon.connect(wire.hello("job", observer=True)).flush(frame)


def mock_squeue(folder, body):
    """Returns the environment of a job under Slurm 22.05. Calls are noted in `calls`."""
    (folder / "calls").touch()
    (folder / "squeue").write_text(f'#!/bin/sh\necho "$$ $*" >>{folder}/calls\n{body}\n')
    (folder / "squeue").chmod(0o755)
    return {"SLURM_JOB_ID": "41", "PATH": f"{folder}:{os.environ['PATH']}"}


def calls(folder):
    return (folder / "calls").read_text().splitlines()


@pytest.mark.parametrize("answer, time_s, left_s", [
    ("41 1:00 0:45", 60, 45), ("40 5:00 5:00\n41 2-03:00:00 10:00:07", 183600, 36007)])
def test_one_squeue_serves_all_runs_of_a_job(daemon, tmp_path, answer, time_s, left_s):
    env = mock_squeue(tmp_path, f"echo '{answer}'")
    before_s = time.time()
    ranks = [{"SLURM_STEP_ID": "0", "SLURM_PROCID": str(rank)} for rank in (2, 1, 0)]
    for index, more in enumerate([*ranks, {}, {}]):
        run(daemon, "--interval", 0.05, "cat", MILLIMON_JOB_KEY=str(index), **env, **more)
    wait_for(lambda: len(daemon.jobs()) == 5)
    for job in daemon.jobs():
        wait_for(lambda: daemon.json("/report", job=job["id"])["request"]["deadline_ms"])
        report = daemon.json("/report", job=job["id"])
        assert report["request"]["asked"]["time_s"] == time_s and len(report["processes"]) == 1
        assert before_s - 2 <= report["request"]["deadline_ms"] / 1000 - left_s <= time.time() + 1
    (call,) = calls(tmp_path)
    assert call.endswith(" -h -j 41 -o %A %l %L")


def test_squeue_is_spared_by_later_ranks_and_by_the_environment(daemon, tmp_path):
    env = mock_squeue(tmp_path, "")
    assert run(daemon, "true", SLURM_STEP_ID="0", SLURM_PROCID="1", **env).wait() == 0
    assert run(daemon, "true", **env | slurm(900)).wait() == 0
    assert not list(daemon.folder.glob("*/squeue-*"))
    assert run(daemon, "true", **env | slurm(-900)).wait() == 0
    assert len(wait_for(lambda: calls(tmp_path))) == 1


@pytest.mark.parametrize("body", ["echo 41 UNLIMITED UNLIMITED", "echo no >&2; exit 1",
                                  "echo 41 99999999999999999999-0:0:0 1:2:3:4:5"])
def test_without_an_answer_no_limit_is_made_up(daemon, tmp_path, body):
    process = run(daemon, "cat", **mock_squeue(tmp_path, body))
    wait_for(lambda: calls(tmp_path) and is_dead(calls(tmp_path)[0].split()[0]))
    assert process.finish() == 0
    request = daemon.final_report()["request"]
    assert (request["batch_job"], request["deadline_ms"]) == ("41", None)
    assert request["asked"] == dict.fromkeys(["cpus", "memory_kb", "time_s"])


def test_a_hung_squeue_holds_up_nothing_and_is_ended(daemon, tmp_path):
    process = run(daemon, "true", **mock_squeue(tmp_path, "exec sleep 60"))
    assert process.wait() == 0 and not process.prints_more()
    pid = wait_for(lambda: calls(tmp_path))[0].split()[0]
    assert not is_dead(pid)
    wait_for(lambda: is_dead(pid))
