"""Which `run`s and programs make one job under a batch system."""

import sys

import pytest

from tests.e2e import old_release, wire
from tests.e2e.harness import BUILD, Daemon, wait_for
from tests.e2e.installed import sanitized
from tests.e2e.observing import MILLIMON, SINGLE_PUPPET, run
from tests.e2e.test_metrics import parse
from tests.e2e.test_output import jobs
from tests.e2e.test_python import FROM_CHECKOUT

BATCH = {"SLURM_JOB_ID": "41", "SLURM_PROCID": "0"}
STEP = BATCH | {"SLURM_STEP_ID": "0", "SLURM_STEP_NUM_TASKS": "2"}
OPEN_MPI = {"PMIX_NAMESPACE": "19", "PMIX_RANK": "0", "OMPI_COMM_WORLD_RANK": "0"}


def outcomes(found):
    return sorted((job["name"], job["key"], job["exit_code"]) for job in found)


def end_with(daemon, name, code, *arguments, **env):
    assert run(daemon, "--name", name, *arguments, "sh", "-c", f"exit {code}", **env).wait() == code


def hold(daemon, *arguments, **env):
    """A run that ends with its input. Also gives what it hands down."""
    process = run(daemon, *arguments, "sh", "-c", "env; echo; exec cat", **env)
    lines = (line.partition("=") for line in iter(process.read_line, ""))
    wait_for(daemon.jobs)
    return process, {name: value for name, _, value in lines
                     if name.startswith(("MILLIMON_FAM", "MILLIMON_SAM", "SLURM_", "LD_PRELOAD"))}


def report_of(puppet, daemon):
    puppet.flush()
    return daemon.json("/report", pid=puppet.pid)


@pytest.mark.parametrize("env, key", [
    (BATCH, "41"), (BATCH | {"SLURM_STEP_ID": "4294967290"}, "41"),
    (STEP | {"SLURM_STEP_NUM_TASKS": "1"}, "41.0")], ids=["sbatch", "salloc", "srun --pty"])
def test_each_run_is_a_job(daemon, tmp_path, env, key):
    longest, _ = hold(daemon, "--name", "a", "--output", tmp_path, **env)
    end_with(daemon, "a", 3, "--output", tmp_path, **env)
    daemon.restart()
    for name, code in ("a", 4), ("b", 0):
        end_with(daemon, name, code, "--output", tmp_path, **env)
    assert longest.finish() == 0
    expected = [("a", key, 0), ("a", key, 3), ("a", key, 4), ("b", key, 0)]
    kept = [each["job"] for each in jobs(tmp_path, "--job", key)]
    assert outcomes(daemon.jobs()) == outcomes(kept) == expected
    scraped = {(labels["job_name"], labels["job_key"], int(labels["job_id"]), value)
               for name, labels, value in parse(daemon.get("/metrics")) if name == "exit_code"}
    assert scraped == {(job["name"], key, job["id"], job["exit_code"])
                       for job in daemon.jobs() if job["exit_code"] != 3}


@pytest.mark.parametrize("env", [
    STEP, BATCH | OPEN_MPI, STEP | OPEN_MPI | {"SLURM_STEP_NUM_TASKS": "1"},
    BATCH | {"MPI_LOCALRANKID": "0", "PMI_RANK": "0"}, BATCH | {"MILLIMON_JOB_KEY": "41"},
], ids=["srun", "mpirun", "mpirun's other node", "hydra", "given key"])
def test_ranks_and_given_keys_join(daemon, env):
    for name, code in ("a", 0), ("b", 3):
        end_with(daemon, name, code, **env)
    assert [(job["name"], job["exit_code"]) for job in daemon.jobs()] == [("a", 3)]
    assert b"job_id" not in daemon.get("/metrics").body


def test_programs_and_the_first_releases_runs_join_each_other_but_no_new_run(daemon):
    first = report_of(daemon.puppet(**BATCH), daemon)["job"]["id"]
    process, _ = hold(daemon, **BATCH)
    wait_for(lambda: len(daemon.jobs()) == 2)
    assert report_of(daemon.puppet(**BATCH), daemon)["job"]["id"] == first
    old = old_release.programs() / "millimon"
    assert daemon.spawn(old, "run", "--quiet", "true", **BATCH).wait() == process.finish() == 0
    assert len(daemon.jobs()) == 2 and len(daemon.json("/report", job=first)["processes"]) == 3


def test_one_folder_sorts_the_runs_and_steps_of_several_nodes(daemon, tmp_path):
    given = BATCH | {"MILLIMON_JOB_KEY": "41"}
    with Daemon() as other:
        for code, node in enumerate([daemon, other.start()]):
            end_with(node, "given", code, "--output", tmp_path, **given)
            end_with(node, "own", code, "--output", tmp_path, **BATCH)
            end_with(node, "step", code, "--output", tmp_path, **STEP)
    assert sorted((each["job"]["name"], len(each["nodes"]), each["job"]["exit_code"])
                  for each in jobs(tmp_path)) == [
        ("given", 2, 1), ("own", 1, 0), ("own", 1, 1), ("step", 2, 1)]


def test_programs_that_a_daemon_hears_before_their_runs_stay_apart(daemon):
    families = [hold(daemon, **BATCH)[1] for _ in range(2)]
    with Daemon() as fresh:
        fresh.start()
        ids = [report_of(fresh.puppet(**env), fresh)["job"]["id"] for env in families * 2]
    assert ids == [1, 2, 1, 2]


@pytest.mark.parametrize("outer", [{}, BATCH], ids=["login", "batch"])
@pytest.mark.parametrize("variable", ["SLURM_JOB_ID", "PBS_JOBID"])
def test_submitted_jobs_are_no_part_of_the_run(daemon, outer, variable):
    _, exported = hold(daemon, **{variable: "41"} if outer else {})
    with Daemon() as other:
        for node, ids in (daemon, [2, 3]), (other.start(), [1, 2]):
            assert [report_of(node.puppet(**exported | {variable: job}), node)["job"]["id"]
                    for job in ("42", "43")] == ids
    script = daemon.spawn(MILLIMON, "event", 1, **exported | {variable: "42"})
    script.may_print_errors = True
    assert script.wait() == 0 and "not under millimon run" in script.errors()
    assert daemon.only_process(job=1)["events"]["count"] == 0


@pytest.mark.skipif(not (BUILD / "bin" / "libmillimon_sampler.so").exists(),
                    reason="built without libdw")
def test_a_submitted_job_sends_the_run_no_samples(daemon):
    process, exported = hold(daemon, "--sample", MILLIMON_SAMPLE_METHOD="timer", **BATCH)
    process.may_print_errors = True
    for job, attaches in ("41", True), ("42", False):
        grep = daemon.spawn("/bin/grep", "-q", "SYSV", "/proc/self/maps",
                            **exported | {"SLURM_JOB_ID": job})
        assert (grep.wait() == 0) == attaches


@pytest.mark.skipif(sanitized(), reason="Python cannot load a sanitized library")
def test_a_submitted_python_program_founds_its_own_family(daemon):
    _, exported = hold(daemon)
    script = daemon.folder / "pool.py"
    script.write_text("""import millimon, multiprocessing, os
def task(number):
    millimon.event(number)
    assert millimon.flush()
if __name__ == "__main__":
    task(0)
    assert os.system('test "${MILLIMON_FAMILY_JOB-unset}$MILLIMON_FOUNDER" = ""') == 0
    with multiprocessing.get_context("forkserver").Pool(1) as pool:
        pool.map(task, [1])
""")
    submitted = FROM_CHECKOUT | exported | {"PBS_JOBID": "42"}
    assert daemon.spawn(sys.executable, script, **submitted).wait() == 0
    report = daemon.final_report(job="pool.py")
    assert (len(report["processes"]), report["job"]["exit_code"], len(daemon.jobs())) == (2, 0, 2)


def test_a_step_joins_its_run_and_counts_for_itself(daemon):
    process, exported = hold(daemon, **BATCH)
    rank = daemon.puppet(**exported | STEP)
    rank.call("leak", 64 << 10)
    rank.call("event", 1)
    assert rank.finish() == 0
    wait_for(lambda: any(each["exit_code"] == 0 for each in daemon.json("/report")["processes"]))
    assert process.finish() == 0
    report = daemon.final_report()
    assert len(daemon.jobs()) == 1 and len(report["processes"]) >= 2
    assert report["peak"]["rss_kb"] > 64 << 10
    with Daemon() as other:
        other.start()
        assert [report_of(other.puppet(**exported | STEP | {"SLURM_STEP_ID": step}),
                          other)["job"]["key"] for step in "0101"] == ["41.0", "41.1"] * 2
        assert len(other.jobs()) == 2


def test_runs_that_srun_starts_under_a_run_join_by_a_given_key(daemon):
    _, exported = hold(daemon, MILLIMON_JOB_KEY="k", **BATCH)
    end_with(daemon, "rank", 0, MILLIMON_JOB_KEY="k", **exported | STEP)
    assert len(daemon.jobs()) == 1


@pytest.mark.parametrize("env", [{}, BATCH, STEP, {"MILLIMON_JOB_KEY": "k"}], ids=range(4))
def test_a_run_inside_another_is_its_own_job_and_both_follow_the_program(daemon, env):
    inner = [MILLIMON, "run", "--quiet", "--name", "inner", "--interval", 0.05]
    process = run(daemon, "--name", "outer", "--interval", 0.05, *inner, "sh", "-c",
                  '"$@"; read x; exit 0', "sh", *SINGLE_PUPPET, **env)

    def puppets():
        reports = (daemon.json("/report", job=name) for name in ("inner", "outer"))
        return [each for report in reports for each in report["processes"]
                if each["name"] == "puppet"]
    process.read_line()
    wait_for(lambda: len(daemon.jobs()) == 2 and len(puppets()) == 2)
    process.write_line(f"event 1\nspin {50 * wire.MS}\nexit 0")
    wait_for(lambda: all(each["state"] != "running" for each in puppets()))
    assert [each["events"]["count"] for each in puppets()] == [1, 0]
    assert process.finish() == 0
